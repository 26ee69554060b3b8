#!/usr/bin/env bats
# Stock OpenSM in charge of a fabric.

load common
load management

no_errors_in_log() {
	run ! grep 'ERR ' "$1.log"
}

@test "each routing engine brings the subnet up" {
	for engine in minhop updn ftree dfsssp; do
		ibweave up --fat-tree 4,3 --sm none
		rm -rf host1.log cache-host1
		start_opensm host1 --once --qos -R "$engine,no_fallback"
		wait $!
		grep "$engine tables configured on all switches" host1.log
		grep 'SUBNET UP' host1.log
		no_errors_in_log host1
		port_is host16 Active
		shows 'host16 mlx5_0' smpquery nodedesc "$(port_field host16 'Base lid')"
		ibweave down
	done
}

@test "with an LMC a port answers to each of its LIDs" {
	ibweave up --fat-tree 4,2 --sm none
	manage host1 --lmc 2
	[[ $(port_field host8 LMC) == 2 ]]
	shows 'host8 mlx5_0' smpquery nodedesc $(($(port_field host8 'Base lid') + 3))
}

@test "a trap tells OpenSM of a link change, and it routes round it" {
	ibweave up --fat-tree 4,2 --sm none
	manage host1 --sweep 0
	ibweave link down leaf4:3
	await_log host1 'num:128 (Link state change)'
	for host in host7 host8; do
		eventually shows "$host" smpquery -t 50 nodedesc "$(port_field $host 'Base lid')"
	done
	ibweave link down host2
	ibweave link up host2
	eventually port_is host2 Active
}

sm_is() {
	[[ $(port_field host1 'SM lid') == "$(port_field "$1" 'Base lid')" ]]
}

@test "a standby takes over when the master is killed" {
	ibweave up --fat-tree 4,2 --sm none
	manage host2 --priority 10
	master=$!
	printf 'sminfo_polling_timeout 100\npolling_retry_number 2\n' >standby.conf
	start_opensm host7 --priority 1 -F standby.conf
	await_log host7 'Entering STANDBY state'
	shows SMINFO_STANDBY sminfo "$(port_field host7 'Base lid')"
	sm_is host2

	kill -KILL -- "-$master"
	await_log host7 'SUBNET UP'
	sm_is host7
	shows 'NodeRecord dump' saquery -t 10000
}

# run_osmtest FLOW [OPTION...]
run_osmtest() {
	on host2 osmtest -f "$1" "${@:2}" >"osmtest-$1.log" 2>&1 || true
	grep -q 'OSMTEST: TEST .* PASS' "osmtest-$1.log" || { tail -n 30 "osmtest-$1.log" && false; }
}

@test "osmtest takes the inventory, and passes all its flows" {
	ibweave up --fat-tree 4,2 --sm none
	manage host1
	run_osmtest c -t 5000
	[[ $(grep -c '^DEFINE_NODE' osmtest.dat) == 14 ]]
	run_osmtest a
}

@test "OpenSM's M_Key protects every port" {
	ibweave up --hosts 2 --sm none
	printf 'm_key 0x77\nm_key_protection_level 2\n' >keyed.conf
	manage host1 -F keyed.conf
	run ! on host1 smpquery -t 20 -D nodeinfo 0,1,2
	await_log host1 'num:256 (Bad M_Key)'
	shows 'host2' smpquery -y 0x77 -D nodedesc 0,1,2
}

@test "OpenSM's SA lists all 702 nodes of a large tree" {
	ibweave up --fat-tree 36,2 --sm none
	manage host1
	[[ $(on host600 saquery -t 10000 | grep -c 'NodeRecord dump') == 702 ]]
}
