#!/usr/bin/env bats
# The built-in subnet manager and SA, as the stock tools see them.

load common
load management

# Eight hosts on four leaves and two spines, unless told otherwise.
up() {
	(($#)) || set -- --fat-tree 4,2
	ibweave up "$@"
}

# records KIND [ARGUMENT...]: how many records saquery prints.
records() {
	on host1 saquery "$@" >records.txt
	grep -c 'Record dump' records.txt || true
}

port_value() {
	on "$1" cat "/sys/class/infiniband/mlx5_0/ports/1/$2"
}

has_sm_lid() {
	(($(port_value "$1" sm_lid) == $2))
}

@test "sminfo finds a master, and the SA names the same port" {
	up
	sm_lid=$(($(port_value host1 sm_lid)))
	run -0 on host1 sminfo
	[[ $output == "sminfo: sm lid $sm_lid "*SMINFO_MASTER ]]
	run -0 on host8 saquery -s
	[[ $output == *"EndPortLid..............$sm_lid"* ]]
	[[ $(records SMInfoRecord) == 1 ]]
}

@test "saquery lists all 702 nodes of a two-level tree of 36-port switches" {
	up --fat-tree 36,2
	[[ $(records NodeRecord) == 702 ]]
	[[ $(records LinkRecord) == $((4 * 648)) ]]
}

@test "saquery gets every kind of record" {
	up
	[[ $(records PortInfoRecord) == $((8 + 6 * 5)) ]]
	[[ $(records SwitchInfoRecord) == 6 ]]
	[[ $(records PathRecord) == $((14 * 14)) ]]
	[[ $(records GUIDInfoRecord) == 14 ]]
	[[ $(records LFTRecord 9) == 1 ]]
	[[ $(records MFTRecord 9) == 1 ]]
	[[ $(records SL2VLTableRecord 9) == $((5 * 5)) ]]
	[[ $(records VLArbitrationTableRecord 1) == 4 ]]
	[[ $(records --smkey 1 PKeyTableRecord 1) == 4 ]]
	[[ $(records ServiceRecord) == 0 ]]
	[[ $(records InformInfoRecord) == 0 ]]
	run -0 on host1 saquery -g
	[[ $output == *ff12:401b:ffff::ffff:ffff* ]]
	run -0 on host1 saquery -p --src-to-dst 1:8
	[[ $output == *dlid....................8* && $output == *mtu.....................0x85* ]]
}

@test "diagnostics find a port by its GUID through the SA" {
	up
	guid=$(on host8 ibstat -p)
	run -0 on host1 ibaddr -G "$guid"
	[[ $output == *'LID start 0x8 end 0x8'* ]]
	run -0 on host1 ibtracert -G "$(on host1 ibstat -p)" "$guid"
	[[ $output == *'To ca'*'lid 8-8'* ]]
	run -0 on host1 ibqueryerrors
	[[ $output == *'14 nodes checked, 0 bad nodes found'* ]]
}

@test "osmtest's inventory, QoS and multicast flows pass" {
	up
	for flow in c v q m; do
		run -0 on host1 osmtest -f "$flow" -l osmtest.log
		[[ $output == *PASS* ]]
	done
}

@test "osmtest's whole validation passes" {
	up
	on host1 osmtest -f c -l osmtest.log
	run -0 on host1 osmtest -f a -l osmtest.log
	[[ $output == *PASS* ]]
}

@test "either host of two keeps its manager while the other's link is down" {
	up --hosts 2
	for down in 1 2; do
		ibweave link down "host$down"
		on "host$((3 - down))" saquery NodeRecord >nodes.txt
		[[ $(grep -c 'Record dump' nodes.txt) == 2 ]]
		ibweave link up "host$down"
		[[ $(port_value "host$down" state) == '4: ACTIVE' ]]
	done
}

@test "without a manager, ports wait in INIT" {
	up --hosts 2 --sm none
	[[ $(port_value host1 state) == '2: INIT' ]]
	has_sm_lid host1 0
}

@test "the manager yields to OpenSM, and takes over again with its LIDs and routes" {
	up
	builtin_lid=$(($(port_value host1 sm_lid)))
	manage host3 -R updn --lmc 1
	opensm=$!
	has_sm_lid host1 "$(port_value host3 lid)"
	run -0 on host1 sminfo
	[[ $output == *"sm guid $(printf %#x "$(on host3 ibstat -p)"),"*SMINFO_MASTER ]]
	on host1 ibroute -D 0,1 >before.txt
	host8_lid=$(port_value host8 lid)

	kill -KILL -- "-$opensm"
	eventually has_sm_lid host1 "$builtin_lid"
	on host1 ibroute -D 0,1 | diff before.txt -
	[[ $(port_value host8 lid) == "$host8_lid" ]]
	[[ $(records NodeRecord) == 14 ]]
}
