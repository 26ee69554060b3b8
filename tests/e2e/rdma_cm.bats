#!/usr/bin/env bats
# Programs that connect by address, between host1 and host2.

load common
load management

setup() {
	common_setup
	ibweave up --hosts 2 --private-ports
}

listens() { status_holds "any(.cm_ids[]; .host == \"${1:-host1}\" and .state == \"listening\")"; }
is_idle() { status_holds '.processes == []'; }

has_joined() {
	status_holds 'any(.cm_ids[]; .groups != [])'
}

counter() {
	on host1 cat "/sys/class/infiniband/mlx5_0/ports/1/counters/port_$1"
}

# What host1 has received beyond the size of a MAD for each packet, or 0 if that is only rounding.
surplus() {
	local mad=288
	! on_roce || mad=326
	echo $(((4 * $(counter rcv_data) - mad * $(counter rcv_packets)) / 4 * 4))
}

# across SERVER... -- CLIENT...: both succeed, and host1's port gets more than MADs.
across() {
	local server=() before pid
	while [[ $1 != -- ]]; do
		server+=("$1")
		shift
	done
	before=$(surplus)
	start server.log host1 "${server[@]}"
	pid=$!
	if ! { eventually "${READY:-listens}" &&
		on host2 "${@:2}" >client.log 2>&1 && wait "$pid"; }; then
		tail -n 20 server.log client.log
		return 1
	fi
	(($(surplus) != before))
	eventually no_cm_ids
}

# Every failure record so far, one a line.
failures() {
	ibweave explain --json | jq -r '.[] | "\(.operation): \(.outcome): \(.detail)"'
}

no_failures() {
	failures
	ibweave explain --json | holds '. == []'
}

connected_programs() {
	across steady-rping -s -C 10 -V -- steady-rping -c -a host1 -C 10 -V
	across ucmatose -c 4 -- ucmatose -c 4 -s host1
	across rdma_server -- rdma_client -s host1
	across rstream -S 4096 -C 10 -I 2 -T v -- rstream -s host1 -S 4096 -C 10 -I 2 -T v
}

datagram_programs() {
	across udaddy -- udaddy -s host1
	READY=has_joined across mckey -m 239.1.1.1 -b host1 -- mckey -m 239.1.1.1 -b host2 -s
	grep -q "return status 0" server.log
}

use_opensm() {
	ibweave down
	ibweave up --hosts 3 --private-ports --sm none
	manage host3
}

@test "librdmacm's interface behaves as on Linux" {
	on host1 verbs-cm_api host1
}

@test "an id whose adapter has been removed can only be destroyed" {
	timeout 120 ibweave run --hosts 2 verbs-cm_removal host1
}

@test "addresses are taken and refused as on Linux" {
	run -0 timeout 120 ibweave run --hosts 2 --explain verbs-cm_addresses
	on_roce || [[ $output == *"from 127.0.0.1 to 127.0.0.1, and Linux does not connect"*"use the name host1"* ]]
}

# alloc_mad()
@test "with no subnet manager yet, resolving a route fails with EAGAIN" {
	require_infiniband "subnet manager"
	run ! timeout 60 ibweave run --hosts 2 --sm none --explain verbs-cm_peer connect host1 7000
	[[ $output == *"rdma_resolve_route: Resource temporarily unavailable"*"knows of no SA yet"* ]]
}

# cma_resolve_ib_dev()
@test "AF_IB leaves by the first active port of the subnet, even for another port's GID" {
	require_infiniband AF_IB
	local gid
	ibweave down
	ibweave up --hosts 1 --adapters 2
	gid=$(on host1 cat /sys/class/infiniband/mlx5_1/ports/1/gids/0)
	start server.log host1 ucmatose -f gid -P ib -b "$gid"
	eventually listens
	on host1 ucmatose -f gid -P ib -s "$gid"
	(($(surplus) != 0))
}

@test "an address on another rail connects through that rail's adapters" {
	local address
	ibweave down
	ibweave up --hosts 2 --adapters 2
	address=$(on host1 ip -j -4 addr show "${NETDEV}1" | jq -r '.[0].addr_info[0].local')
	ibweave link down "host1 mlx5_0"
	ibweave link down "host2 mlx5_0"
	start server.log host1 steady-rping -s -C 2
	eventually listens
	on host2 steady-rping -c -a "$address" -C 2 -V
}

@test "rdma-core's connected programs run, and leave no failure record" {
	connected_programs
	across steady-rping -s -q -C 3 -V -- steady-rping -c -q -a host1 -C 3 -V
	across ucmatose -m -- ucmatose -m -s host1
	no_failures
}

@test "udaddy and mckey run, and leave no failure record" {
	datagram_programs
	no_failures
}

@test "the same programs run under OpenSM's SA" {
	require_infiniband "subnet manager"
	use_opensm
	connected_programs
	datagram_programs
	run -0 on host2 verbs-cm_peer connect host1 7000
	[[ ${lines[-1]} == "REJECTED 8" ]]
}

@test "IPv6 and AF_IB addresses reach another host" {
	local gid link_local
	gid=$(on host1 cat /sys/class/infiniband/mlx5_0/ports/1/gids/0)
	link_local=$(on host1 ip -j -6 addr show "${NETDEV}0" | jq -r '.[0].addr_info[-1].local')
	across steady-rping -s -a :: -C 2 -- steady-rping -c -a "$link_local%${NETDEV}0" -C 2
	across steady-rping -s -a :: -C 2 -- steady-rping -c -a host1 -C 2
	on_roce || across ucmatose -f gid -P ib -b "$gid" -- ucmatose -f gid -P ib -s "$gid"
}

@test "with private ports localhost means this host, and each host has its own ports" {
	start one.log host1 verbs-cm_peer reject 127.0.0.1 7000
	start two.log host2 verbs-cm_peer drop 0.0.0.0 7000
	eventually listens
	eventually listens host2
	on host2 verbs-cm_peer connect 127.0.0.1 7000
	eventually grep -q CONNECT_REQUEST two.log
	[[ ! -s one.log ]]
	run ! on host2 verbs-cm_peer accept host1 7001
	[[ $output == *"Cannot assign requested address"* ]]
}

@test "rcopy copies a file" {
	head -c 3000000 /dev/urandom >original
	start server.log host1 rcopy
	eventually listens
	on host2 rcopy original "host1:$PWD/copy"
	cmp original copy
	(($(counter rcv_data) * 4 >= 3000000))
}

@test "cmtime makes its connections" {
	local server=() client=(-s host1) ready=(listens)
	# Newer ones meet over TCP first.
	if [[ $(cmtime -h 2>&1) == *controller_address* ]]; then
		server=(-L -b host1 -C host1) client=(-b host2 -C host1) ready=(listening 7471)
	fi
	start server.log host1 cmtime "${server[@]}" -c 50
	eventually "${ready[@]}"
	on host2 cmtime "${client[@]}" -c 50
	(($(counter rcv_packets) >= 3 * 50))
}

@test "perftest connects with -R" {
	local program
	for program in ib_send_lat ib_write_bw ib_read_bw ib_atomic_lat; do
		across "$program" -F -R -n 20 -- "$program" -F -R -n 20 host1
	done
}

@test "qperf runs with and without the CM" {
	local cm before port
	for cm in 0 1; do
		# By itself qperf gives no GRH.
		((cm)) || ! on_roce || continue
		before=$(surplus)
		port=$(free_port)
		start server.log host1 qperf -lp "$port"
		on host2 qperf host1 -lp "$port" -ws 60 -cm "$cm" -t 1 rc_bw >client.log
		[[ $(<client.log) == *rc_bw:*bw*=*B/sec* ]]
		(($(surplus) > before + 65536))
	done
}

@test "fio's rdma engine writes to another host" {
	local fio=(fio --thread --ioengine=rdma --port=8998 --bs=4k --size=256k)
	across "${fio[@]}" --name=server --rw=read -- \
		"${fio[@]}" --name=client --rw=write --verb=write --hostname=host1
	(($(counter rcv_data) * 4 >= 256 * 1024))
}

@test "the examples exchange a message" {
	across "$BUILD/examples/echo_server" 7471 -- "$BUILD/examples/echo_client" host1 7471 hello
	[[ $(<client.log) == HELLO ]]
}

@test "a connection is rejected with 8 if nobody listens, and 28 if the listener refuses" {
	run -0 on host2 verbs-cm_peer connect host1 7000
	[[ ${lines[-1]} == "REJECTED 8" ]]
	[[ $(failures) == *"nothing on host1 listens on TCP port 7000"* ]]

	for role in reject drop; do
		start server.log host1 verbs-cm_peer "$role" host1 7000
		eventually listens
		run -0 on host2 verbs-cm_peer connect host1 7000
		[[ ${lines[-1]} == "REJECTED 28" ]]
		eventually no_cm_ids
	done
	[[ $(failures) == *"on host1 called rdma_reject()"*"on host1 destroyed its id, or exited"* ]]
}

@test "a host that is not there is an address error" {
	run -0 on host2 verbs-cm_peer connect "$(ibweave address host1)0" 7000
	[[ $output == "ADDR_ERROR -110" ]]
	run -0 on host2 verbs-cm_peer connect 203.0.113.1 7000
	[[ $output == "ADDR_ERROR -19" ]]
	ibweave link down host1
	run -0 on host2 verbs-cm_peer connect host1 7000
	[[ $output == "ADDR_ERROR -110" ]]
	[[ $(failures) == *" has the address "*"not in a network of ${NETDEV}0"*"port 1 is "[Dd]own* ]]
}

@test "a peer behind a dead link is unreachable, after 16 tries" {
	require_slow
	local client began=$SECONDS
	start client.log host2 verbs-cm_peer connect host1 7000 gate
	client=$!
	eventually grep -q ROUTE_RESOLVED client.log
	ibweave link down host1
	touch gate
	wait "$client"
	[[ $(tail -n 1 client.log) == "UNREACHABLE -110" ]]
	((SECONDS - began >= 98))
	[[ $(failures) == *"packets from host2 mlx5_0 port 1 to LID 1 are lost"* ]]
}

@test "a killed peer disconnects, and the timewait ends" {
	local client
	start server.log host1 verbs-cm_peer accept host1 7000
	eventually listens
	start client.log host2 verbs-cm_peer hold host1 7000
	client=$!
	eventually grep -q ESTABLISHED server.log
	kill -KILL "$(ibweave status --json | jq '.processes[] | select(.host == "host1").pid')"
	wait "$client"
	[[ $(tail -n 3 client.log | xargs) == "ESTABLISHED 0 DISCONNECTED 0 TIMEWAIT_EXIT 0" ]]
}

churn() {
	start server.log host1 verbs-cm_churn 7000 "$@"
	local pid=$!
	eventually listens
	on host2 verbs-cm_churn 7000 "$@" host1
	wait "$pid"
	eventually no_cm_ids
}

# The daemon's descriptors, mappings and shared bytes, and then its private memory in kB.
footprint() {
	local pid shared
	read -r pid shared < <(ibweave status --json | jq -r '"\(.pid) \(.shared_bytes)"')
	echo "$(find "/proc/$pid/fd" -lname '*pipe*' -o -lname '*memfd*' | wc -l)" \
		"$(wc -l <"/proc/$pid/maps") $shared" \
		"$(awk '/^RssAnon/ { print $2 }' "/proc/$pid/status")"
}

is_back_to() {
	local now
	now=$(footprint)
	[[ ${now% *} == "${1% *}" ]] && ((${now##* } <= ${1##* } + 256))
}

@test "connections leave nothing behind" {
	local cycles=400 held=100 before
	! slow || cycles=10000 held=1000
	# The first round sizes the allocators' pools.
	churn "$held" "$held"
	eventually is_idle
	before=$(footprint)
	churn "$cycles" 1
	churn "$((2 * held))" "$held"
	eventually is_back_to "$before"
	no_failures
}
