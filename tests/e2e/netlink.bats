#!/usr/bin/env bats
# RDMA netlink, through iproute2's `rdma` and libibverbs.
# shellcheck disable=SC2016

load common

# shows HOST FILTER ARGUMENT...: the filter holds of what `rdma` prints.
shows() {
	on "$1" rdma -j "${@:3}" | holds "$2"
}

@test "a program can speak it, and libibverbs finds devices by it" {
	timeout 60 ibweave run --adapters 2 verbs-netlink
}

@test "rdma dev, link and system show the host's own adapters, as they are now" {
	require rdma
	ibweave up --hosts 2 --adapters 2
	guid=$(on host2 cat /sys/class/infiniband/mlx5_1/node_guid)
	shows host2 "map(.ifname) == [\"mlx5_0\", \"mlx5_1\"] and .[1].node_guid == \"$guid\"" dev
	lid=$(on host2 cat /sys/class/infiniband/mlx5_1/ports/1/lid)
	shows host2 ".[0] | .lid == $((lid)) and .state == \"ACTIVE\"" link show mlx5_1/1
	ibweave link down 'host2 mlx5_1'
	[[ $(on host2 rdma link) == *'mlx5_0/1'*'ACTIVE'*'mlx5_1/1'*'DOWN physical_state POLLING'* ]]
	[[ $(on host1 rdma system) == 'netns shared'*'copy-on-fork on'* ]]

	run ! on host1 rdma link add rxe0 type rxe netdev lo
	[[ $output == *'when their fabric starts'* || $output == *'not permitted'* ]]
}

@test "rdma resource shows who holds what, and rdma statistic what they did" {
	require rdma
	ibweave up
	start server.log host1 rping -s
	server=$!
	eventually cm_listening
	start client.log host2 stdbuf -oL rping -c -v -a host1
	eventually grep -q 'ping data' client.log

	qp=$(ibweave status --json | jq -c '.processes[] | select(.host == "host1") | .qps[0] + {pid}')
	shows host1 "$qp as \$qp | map(.type) == [\"RC\", \"SMI\", \"GSI\"] and (.[0] | .comm == \"rping\" and
		[.lqpn, .rqpn, .pid, .state] == [\$qp.qpn, \$qp.dest_qpn, \$qp.pid, \"RTS\"])" resource show qp
	shows host1 "$qp as \$qp | map([.state, .lqpn]) == [[\"LISTEN\", null], [\"CONNECT\", \$qp.qpn]] and
		(.[1].\"dst-addr\" | startswith(\"$(ibweave address host2):\"))" resource show cm_id
	shows host1 'map(.mrlen) == [16, 16, 64]' resource show mr
	shows host1 'map([.cqe, .users]) == [[63, 2]]' resource show cq
	pdn=$(on host1 rdma -j resource show qp | jq '.[0].pdn')
	shows host1 'map(.users) == [4]' resource show pd pdn "$pdn"
	shows host1 '.[0] | [.pd, .cq, .qp, .cm_id, .mr, .ctx, .srq] == [2, 1, 3, 2, 3, 1, 0]' resource
	shows host2 '.[0] | .rx_read_requests > 0 and .np_cnp_sent == 0' statistic show

	kill -KILL -- "-$server"
	eventually shows host1 '.[0] | [.pd, .cq, .qp, .cm_id, .mr, .ctx] == [0, 0, 2, 0, 0, 0]' resource
}

@test "a shared receive queue lists its QPs" {
	require rdma
	ibweave up
	port=$(free_port)
	start server.log host1 ibv_srq_pingpong -q 5 -p "$port"
	eventually listening "$port"
	first=$(on host1 rdma -j resource show qp | jq '.[0].lqpn')
	shows host1 "map([.type, .lqpn]) == [[\"BASIC\", [\"$first-$((first + 4))\"]]]" resource show srq
}

@test "an Ethernet port has an interface and a QP1, and neither a LID nor a QP0" {
	require rdma
	ibweave up --roce --adapters 2
	index=$(on host1 cat /sys/class/net/roce1/ifindex)
	shows host1 ".[1] == {ifindex: 1, ifname: \"mlx5_1\", port: 1, state: \"ACTIVE\",
		physical_state: \"LINK_UP\", netdev: \"roce1\", netdev_index: $index}" link
	shows host1 'map(.type) == ["GSI", "GSI"]' resource show qp
	ibweave link down host1
	shows host1 '.[0] | [.state, .physical_state] == ["DOWN", "DISABLED"]' link
}

@test "what DevX has made is not listed, as Linux does not know of it" {
	require rdma ucx_perftest
	shrink_ucx_buffers
	ibweave up
	UCX_TLS=rc_x start ucx.log host1 ucx_perftest -l -t tag_lat -n 1000000000
	eventually status_holds 'any(.processes[].qps[]; .devx and .state == "RTS")'
	devx=$(ibweave status --json | jq -c '[.processes[].qps[] | select(.devx).qpn]')
	shows host1 "map(.lqpn) | . - $devx == ." resource show qp
	shows host1 '.[0].pd > 0' resource
	for type in mr cq srq; do
		on host1 rdma resource show "$type"
	done
}
