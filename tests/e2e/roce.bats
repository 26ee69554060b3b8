#!/usr/bin/env bats
# What only an Ethernet fabric has. on-roce runs the tests that both link layers share.
# shellcheck disable=SC2016 # jq's and inner shells' variables

load common

PORT=/sys/class/infiniband/mlx5_0/ports/1

# explained RULE PATTERN
explained() {
	ibweave explain
	RULE=$1 PATTERN=$2 holds 'any(.rule == env.RULE and (.detail | test(env.PATTERN)))' \
		< <(ibweave explain --json)
}

# rping_to ADDRESS [CLIENT OPTION...]: from host2 to host1.
rping_to() {
	start server.log host1 steady-rping -s -a :: -C 2 -V
	eventually cm_listening
	on host2 steady-rping -c -a "$@" -C 2 -V
	wait "$!"
}

# with_vlan HOST ID ADDRESS
with_vlan() {
	ibweave net "$1" vlan add "$2"
	ibweave net "$1" addr add "$3/24" dev "roce0.$2"
}

@test "GID tables, addresses and headers are as on Linux" {
	timeout -k 2 120 ibweave run --roce --hosts 1 --adapters 2 verbs-roce
}

@test "rdma_cm needs no SA" {
	timeout -k 2 120 ibweave run --roce --hosts 3 verbs-cm_roce
}

@test "the pingpongs run over link-local and IPv4 addresses" {
	local service index
	ibweave up --roce
	for index in 1 3; do
		for service in rc uc ud srq xsrq; do
			pair "ibv_${service}_pingpong" -g "$index" -n 50
		done
	done
	pair ibv_rc_pingpong -g 0 -n 50 -c
}

@test "perftest runs with a GID index, and with none" {
	ibweave up --roce --mtu 9000
	pair ib_write_bw -F -n 50 -x 3
	grep -qE 'Mtu +: 4096' client.log
	grep -qE 'Link type +: Ethernet' client.log
	pair ib_send_lat -F -n 50 -x 1 -c UD
	pair ib_read_bw -F -n 50 -c DC
}

@test "rping runs over IPv4 and IPv6, and from one rail to another" {
	local addresses address
	ibweave up --roce --fat-tree 4,2 --adapters 2
	mapfile -t addresses < <(ibweave net --json host1 | jq -r '.[].addresses[] | sub("/.*"; "")')
	for address in "${addresses[@]:0:2}" "${addresses[2]}%roce0"; do
		rping_to "$address"
	done
	rping_to "${addresses[3]}" -I "$(ibweave address host2)"
	[[ $(on host2 ip route get "${addresses[3]}" from "$(ibweave address host2)") == *' via '*' dev roce0 '* ]]
	[[ $(on host2 ip route | grep -c 'dev roce[01]') == 4 ]]
	[[ $(ibweave explain --json) == '[]' ]]
}

@test "sysfs and rtnetlink follow addresses, VLANs and MTUs" {
	ibweave up --roce
	[[ $(on host1 cat $PORT/{link_layer,gid_attrs/{types/{2,3},ndevs/3}}) == $'Ethernet\nIB/RoCE v1\nRoCE v2\nroce0' ]]
	with_vlan host1 100 10.0.100.1
	[[ $(on host1 cat $PORT/{gids/9,gid_attrs/ndevs/9}) == *$':ffff:0a00:6401\nroce0.100' ]]
	on host1 ip -j -d addr show roce0.100 | holds '.[0] | .link == "roce0" and
		.linkinfo.info_data.id == 100 and any(.addr_info[]; .local == "10.0.100.1")'
	ibweave net host1 mtu 1200
	[[ $(on host1 cat /sys/class/net/roce0{,.100}/mtu) == $'1200\n1200' ]]

	ibweave net host1 down
	[[ $(on host1 cat $PORT/{state,phys_state}) == $'1: DOWN\n3: Disabled' ]]
	on host1 ip -j addr show roce0 | holds '.[0] | .addr_info == [] and all(.flags[]; . != "UP")'
	ibweave net host1 up
	ibweave net host1 vlan del 100
	[[ $(on host1 ls /sys/class/net | grep roce) == roce0 ]]
	run ! on host1 cat $PORT/gid_attrs/types/9
	run ! on host1 ip link show roce0.100
}

@test "rtnetlink gives the route with the longest prefix" {
	local far
	ibweave up --roce --adapters 2
	ibweave net host1 addr add 10.0.0.1/8
	ibweave net host1 addr add 10.2.0.1/24
	with_vlan host1 100 10.1.0.1
	[[ $(on host1 ip route get 10.1.0.2) == *' dev roce0.100 src 10.1.0.1 '* ]]
	[[ $(on host1 ip route get 10.2.0.2) == *' dev roce0 src 10.2.0.1 '* ]]
	[[ $(on host1 ip route get 10.3.0.2) == *' dev roce0 src 10.0.0.1 '* ]]

	# The gateway's route to the other rail is longer than this network's.
	ibweave net host1 addr add fd00::1/8
	far=$(ibweave net --json host2 | jq -r '.[1].addresses[1] | sub("/.*"; "")')
	[[ $(on host1 ip route get "$far" oif roce0) == *' via fe80::1 dev roce0 '*'src fd1b:'* ]]
}

@test "VLANs keep their traffic apart" {
	local port
	ibweave up --roce
	with_vlan host1 100 10.0.0.1
	with_vlan host2 100 10.0.0.2
	pair ibv_rc_pingpong -g 9 -n 50
	rping_to 10.0.0.1
	port=$(free_port)
	start server.log host1 ibv_rc_pingpong -g 3 -p "$port"
	eventually listening "$port"
	run ! on host2 ibv_rc_pingpong -g 9 -p "$port" 10.0.0.1
	explained wrong-vlan 'on roce0.100 of host2, with VLAN 100, but roce0 has no VLAN; sgid_index 9 '

	ibweave net host2 vlan del 100
	with_vlan host2 200 10.0.0.2
	run ! pair ibv_rc_pingpong -g 9
	explained wrong-vlan 'with VLAN 200, but roce0.100 has VLAN 100'
}

@test "rails that no cable joins are explained" {
	cat >rails.net <<-'END'
		Switch 2 "rail0"
		[1] "host1 mlx5_0"[1]
		[2] "host2 mlx5_0"[1]

		Switch 2 "rail1"
		[1] "host1 mlx5_1"[1]
		[2] "host2 mlx5_1"[1]

		Hca 1 "host1 mlx5_0"
		[1] "rail0"[1]

		Hca 1 "host2 mlx5_0"
		[1] "rail0"[2]

		Hca 1 "host1 mlx5_1"
		[1] "rail1"[1]

		Hca 1 "host2 mlx5_1"
		[1] "rail1"[2]
	END
	local port
	ibweave up --roce --topology rails.net
	pair ibv_rc_pingpong -d mlx5_1 -g 3 -n 50
	port=$(free_port)
	start server.log host1 ibv_rc_pingpong -d mlx5_0 -g 3 -p "$port"
	eventually listening "$port"
	run ! on host2 ibv_rc_pingpong -d mlx5_1 -g 3 -p "$port" host1
	explained wrong-rail 'no live cables lead to host1 mlx5_0 port 1, on another rail; sgid_index 3 of host2 mlx5_0'
}

@test "flows use every spine, and go round a dead one" {
	ibweave up --roce --fat-tree 4,2
	on_two_leaves() {
		local port
		port=$(free_port)
		start server.log host1 ib_write_bw -F -q 32 -n 5 -s 64 -p "$port"
		eventually listening "$port"
		on host8 ib_write_bw -F -q 32 -n 5 -s 64 -p "$port" host1 >client.log
		wait "$!"
	}
	# A fault counts what crosses its switch.
	for spine in spine1 spine2; do
		ibweave fault add delay --node "$spine" --time 1us
	done
	on_two_leaves
	ibweave fault list --json | holds 'length == 2 and all(.struck > 0)'
	ibweave fault clear
	ibweave link down spine1
	on_two_leaves
	[[ $(ibweave graph --from host1 --to host8) == *'the route from host1 to host8'* ]]
	ibweave link down spine2
	[[ $(ibweave graph --from host1 --to host8) == *'no live cables lead to host8'* ]]
}

@test "captures are Ethernet frames with a right ICRC, which tshark decodes" {
	local capture index
	ibweave up --roce
	with_vlan host1 100 10.0.0.1
	with_vlan host2 100 10.0.0.2
	start_capture all
	capture=$!
	for index in 0 3 5; do
		pair ibv_rc_pingpong -g "$index" -n 2 -s 1501
	done
	rping_to 10.0.0.1
	stop_capture "$capture"

	python3 "$BATS_TEST_DIRNAME/packets.py" all.pcap >all.json
	[[ $(jq -r '"\(.network)/\(.vlan)"' all.json | sort -u | xargs) == 'IPv4/0 IPv4/100 IPv6/0 v1/0' ]]
	require tshark
	tshark -r all.pcap -o ip.check_checksum:TRUE -T fields -E separator='|' -e _ws.col.Protocol \
		-e _ws.col.Info -e _ws.malformed -e ip.checksum.status >decoded
	[[ $(wc -l <decoded) == $(wc -l <all.json) ]]
	run -1 grep -vE '^R?RoCE\|.*\|\|1?$' decoded
	grep -q 'CM: ConnectRequest' decoded
	grep -q 'RC RDMA Read Response' decoded
}

@test "answers that go to a third host's MAC are lost" {
	local port
	ibweave up --roce --hosts 3
	# RoCE v1 makes host3's MAC of this address.
	ibweave net host2 addr add fe80::1b:0:0:3/64
	port=$(free_port)
	start server.log host1 ib_read_bw -F -n 5 -s 64 -u 8 -x 0 -p "$port"
	eventually listening "$port"
	run ! on host2 ib_read_bw -F -n 5 -s 64 -u 8 -x 6 -p "$port" host1
	explained no-route 'the answer does not: .* ends at host3 '
}

@test "answers have the responder's traffic class" {
	local capture port
	require tshark
	ibweave up --roce
	start_capture all
	capture=$!
	port=$(free_port)
	start server.log host1 ib_read_bw -F -n 5 -s 64 -x 3 --tclass 32 -p "$port"
	eventually listening "$port"
	on host2 ib_read_bw -F -n 5 -s 64 -x 3 --tclass 104 -p "$port" host1
	stop_capture "$capture"
	tshark -r all.pcap -T fields -e ip.src -e ip.dsfield.dscp >decoded
	[[ $(sort -u decoded | xargs) == "$(ibweave address host1) 8 $(ibweave address host2) 26" ]]
}

@test "there is no QP0 and no subnet manager" {
	ibweave up --roce
	[[ $(on host1 ibstat) == *'State: Active'*'Base lid: 0'*'Link layer: Ethernet'* ]]
	[[ $(on host1 ls /dev/infiniband | xargs) == 'rdma_cm umad0 uverbs0' ]]
	run ! on host1 smpquery -D nodeinfo 0
	explained no-qp0 'has no QP0'
	run -2 ibweave up --fabric other --roce --sm none
	run -1 ibweave up --fabric other --mtu 9000
	[[ $output == *'add --roce'* ]]
}

@test "a mistake with ibweave net changes nothing" {
	local before
	refused() {
		run -1 ibweave net "${@:2}"
		[[ $output == *"$1"* ]]
	}
	ibweave up --roce
	ibweave net host1 vlan add 5
	before=$(ibweave net host1)
	refused 'host1 and host2' host9
	refused 'no IP address' host1 addr add 10.0.0/8
	refused '1 to 32' host1 addr add 10.0.0.1/33
	refused 'cannot have' host1 addr add 127.0.0.1/8
	refused 'roce0 of host2 already has' host1 addr add "$(ibweave address host2)/16"
	refused 'does not have' host1 addr del 10.0.0.1
	refused 'roce0 roce0.5' host1 mtu 9000 dev eth7
	refused 'larger MTU than roce0' host1 mtu 9000 dev roce0.5
	refused 'already has VLAN 5' host1 vlan add 5
	refused '1 to 4094' host1 vlan add 4095
	run -2 ibweave net host1 addr add
	[[ $(ibweave net host1) == "$before" ]]

	ibweave up --fabric ib
	refused '--roce' --fabric ib host1 mtu 9000
	[[ $(ibweave net --fabric ib host1) == ib0:*'gid 0 '* ]]
}
