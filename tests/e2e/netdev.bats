#!/usr/bin/env bats
# --netdev, between machines that each test makes of namespaces (tests/machines.bash).

load common
load ../machines

setup() {
	common_setup
	lab_is_possible || skip "this user cannot make user, network, PID and mount namespaces"
	lab_open "$IBWEAVE_RUNTIME_DIR/lab"
	shrink_ucx_buffers
	export TEST_ROCE_V2_ONLY=1
}

teardown() {
	[[ ! ${LAB:-} ]] || lab_close
	common_teardown
}

# wired N [OPTION...] COMMAND...
wired() {
	machine "$1" ibweave run --netdev eth0 "${@:2}"
}

# behind LOG N COMMAND...: the same in the background. It ends with its machine.
behind() {
	wired "${@:2}" >"$1" 2>&1 3>&- &
}

# says N FILTER [SUBCOMMAND]
says() {
	machine "$1" ibweave "${3:-status}" --json 2>/dev/null | holds "$2"
}

cm_listens() {
	says "$1" 'any(.cm_ids[]; .state == "listening")'
}

counter() {
	wired "$1" cat "/sys/class/infiniband/mlx5_0/ports/1/$2"
}

# finish SERVER_PID CLIENT_COMMAND...
finish() {
	if ! wired 2 "${@:2}" >client.log 2>&1 || ! wait "$1"; then
		echo "failed: ${*:2}"
		tail -n 20 server.log client.log
		return 1
	fi
}

# between COMMAND...: a server on m1, and its client on m2.
between() {
	local server port=$((12000 + SRANDOM % 20000))
	behind server.log 1 "$@" -p "$port"
	server=$!
	if [[ $* == *-R* ]]; then
		eventually cm_listens 1
	else
		eventually machine_listens 1 "$port"
	fi
	finish "$server" "$@" -p "$port" 192.0.2.1
}

stream_start() {
	behind server.log 1 verbs-remote serve "$LAB/stream"
	server=$!
	behind client.log 2 verbs-remote "${1:-stream}" "$LAB/stream"
	client=$!
	stream_goes_on 1
}

rounds() {
	stat -c %s "$LAB/stream.progress" 2>/dev/null || echo 0
}

has_rounds() {
	(($(rounds) >= $1)) || ! kill -0 "$client"
}

stream_goes_on() {
	eventually has_rounds $(($(rounds) + $1))
}

stream_finish() {
	touch "$LAB/stream.enough"
	if ! wait "$client" || ! wait "$server"; then
		tail server.log client.log
		return 1
	fi
}

# pid_on N NAME
pid_on() {
	machine "$1" ibweave status --json | jq ".processes[] | select(.name == \"$2\").pid"
}

@test "the adapter follows its interface, and the host is the real one" {
	machines_on_cable
	run -0 machine 1 sh -c 'id -u; grep CapEff /proc/self/status; ibweave run ss -Hlun'
	[[ $output == $'1000\nCapEff:\t0000000000000000' ]]
	machine 1 ibweave up --netdev eth0
	[[ $(wired 1 sh -c 'uname -n; ip -br address') == "$(machine 1 sh -c 'uname -n; ip -br address')" ]]
	shows() { wired 1 ibv_devinfo -v | tr -s '\t ' ' ' | grep -q "$1"; }
	shows 'GID\[ 0\]: fe80::.*RoCE v2'
	shows 'GID\[ 1\]: ::ffff:192.0.2.1, RoCE v2'
	shows 'GID\[ 2\]: 2001:db8::1, RoCE v2'
	shows 'active_mtu: 4096'

	admin 1 ip address add 198.51.100.1/24 dev eth0
	eventually shows 'GID\[ 3\]: ::ffff:198.51.100.1'
	admin 1 ip address delete 2001:db8::1/64 dev eth0
	admin 1 ip link set eth0 mtu 1500
	eventually shows 'active_mtu: 1024'
	run ! shows 2001:db8::1
	admin 2 ip link set eth0 down
	eventually shows PORT_DOWN
	admin 2 ip link set eth0 up
	eventually shows PORT_ACTIVE
}

@test "mistakes with --netdev, and a port that is taken, are named" {
	machines_on_cable
	run -125 machine 1 ibweave run --netdev eth9 true
	[[ $output == *"no interface 'eth9'"* ]]
	run -125 machine 1 ibweave run --netdev eth0 --hosts 3 true
	[[ $output == *'the only host'* ]]
	machine 1 ibweave up --netdev eth0 --fabric other
	run -125 wired 1 true
	[[ $output == *'UDP port 4791 of eth0 is taken'* ]]
	run -1 machine 1 ibweave doctor --netdev eth0
	[[ $output =~ FAILED\ +port && $output == *'path MTU of 4096'* && $output == *'a socket holds'* ]]
	run -125 machine 1 ibweave run --netdev eth0 --fabric other --strict true
	[[ $output == *'already up without'* ]]
}

@test "stock programs, over IPv4 and IPv6" {
	machines_on_cable
	between ibv_rc_pingpong -g 1 -c -n 50 -s 20000
	between ibv_rc_pingpong -g 2 -c -n 50 -e
	between ibv_uc_pingpong -g 0 -c -n 50 -s 20000
	between ibv_ud_pingpong -g 1 -c -n 50
	between ibv_xsrq_pingpong -g 2 -n 50
	between ib_read_bw -F -x 1 -n 20 -s 1000000
	between ib_atomic_bw -F -x 2 -n 100 -c XRC
}

@test "rdma_cm" {
	local address
	machines_on_cable
	for address in 192.0.2.1 2001:db8::1; do
		behind server.log 1 steady-rping -s -a "$address" -V -C 10 -S 10000
		eventually cm_listens 1
		finish $! steady-rping -c -a "$address" -V -C 10 -S 10000
	done
	behind server.log 1 ucmatose -c 3
	eventually cm_listens 1
	finish $! ucmatose -c 3 -s 192.0.2.1
	behind server.log 1 udaddy
	eventually cm_listens 1
	finish $! udaddy -s 192.0.2.1
	between ib_write_bw -F -R -n 100
}

# loop_back COUNT: one machine, whose adapters reach each other through the switch's namespace.
loop_back() {
	local n
	interfaces=
	as_lab ip link add name switch up type bridge mcast_snooping 0
	machine_add 1
	admin 1 sysctl -qw net.ipv4.conf.{all,default}.{accept_local=1,arp_ignore=1,rp_filter=0}
	for ((n = 0; n < $1; n++)); do
		plug 1 "eth$n" $((n + 1))
		interfaces+=${interfaces:+,}eth$n
	done
	export IBWEAVE_HAIRPIN=1
}

@test "the verbs tests of transfers and errors" {
	loop_back 2
	machine 1 ibweave run --netdev "$interfaces" verbs-transfer
	machine 1 ibweave run --netdev "$interfaces" verbs-errors
	(($(as_lab ip -j -s link show p2 | jq '.[0].stats64.tx.bytes') > 1000000))
}

@test "the soak" {
	require_slow
	loop_back 8
	LIMIT=3600 run -0 machine 1 ibweave run --netdev "$interfaces" verbs-soak --kills "${SOAK_KILLS:-50}"
	echo "$output"
	(($(as_lab ip -j -s link show p2 | jq '.[0].stats64.tx.bytes') > 100000))
}

@test "no byte is wrong and no completion lost with 5% loss, or in a partition that heals" {
	require nft
	machines_on_cable
	split_datagrams 1 2
	lose 5 1 2
	stream_start
	stream_goes_on 40
	(($(counter 2 hw_counters/packet_seq_err) > 0))

	local timeouts
	timeouts=$(counter 2 hw_counters/local_ack_timeout_err)
	lose 100 1 2
	has_timed_out() { (($(counter 2 hw_counters/local_ack_timeout_err) > timeouts)); }
	eventually has_timed_out
	lose 0 1 2
	stream_goes_on 10
	stream_finish
}

@test "one-sided operations need nothing of a target that is stopped" {
	machines_on_cable
	stream_start stop-target
	local pid
	pid=$(pid_on 1 verbs-remote)
	eventually machine 1 grep -q 'State:.T' "/proc/$pid/status"
	stream_goes_on 30
	machine 1 kill -CONT "$pid"
	stream_finish
}

@test "stopping and killing programs loses nothing of another's" {
	machines_on_cable
	stream_start
	local signal victim
	behind victim.log 1 ib_send_bw -F -x 1 -D 100 -p 12000
	eventually machine_listens 1 12000
	behind peer.log 2 ib_send_bw -F -x 1 -D 100 -p 12000 192.0.2.1
	eventually says 2 'any(.processes[]; .name == "ib_send_bw" and any(.qps[]; .state == "RTS"))'
	victim=$(pid_on 1 ib_send_bw)
	for signal in STOP CONT STOP CONT KILL; do
		machine 1 kill "-$signal" "$victim"
		stream_goes_on 3
	done
	stream_finish
}

@test "stray packets are dropped and counted, and leave few records" {
	machines_on_switch 3
	stream_start
	local qpn rule
	qpn=$(machine 1 ibweave status --json | jq '.processes[].qps[].qpn')
	machine 3 python3 "$SOURCE/tests/e2e/stray_packets.py" 192.0.2.3 192.0.2.1 "$qpn" 20
	has_counted() { (($(counter 1 counters/port_rcv_errors) == 120)); }
	eventually has_counted
	for rule in malformed-packet bad-icrc no-such-qp wrong-gid qkey-mismatch; do
		says 1 "any(.[]; .rule == \"$rule\" and .kind == \"arrival\")" explain
	done
	says 1 '[.[].count] | add < 70' explain
	stream_finish
}

@test "an ACK from before a reset completes nothing after it" {
	machines_on_cable
	behind client.log 1 verbs-remote acked-early 192.0.2.2
	eventually says 1 'any(.processes[].qps[]; .state == "RTS")'
	machine 2 python3 "$SOURCE/tests/e2e/stray_packets.py" 192.0.2.2 192.0.2.1 \
		"$(machine 1 ibweave status --json | jq '.processes[].qps[].qpn')" 2 acks
	wait $!
}

@test "explain gives the peer's NAK, its own reason for one, and an ICMP refusal" {
	machines_on_cable
	behind server.log 1 --explain ibv_rc_pingpong -g 1 -s 100 -p 12000
	eventually machine_listens 1 12000
	run ! wired 2 --explain ibv_rc_pingpong -g 1 -s 200 -p 12000 192.0.2.1
	[[ $output =~ 192.0.2.1\'s\ qp\ 0x[0-9a-f]+\ answered\ with\ NAK\ 0x61 ]]
	eventually grep -q 'the message is 200 bytes, but the receive on m1' server.log
	wait $! || true

	eventually machine 1 sh -c '! ss -Hlun | grep -q 4791'
	admin 1 sysctl -qw net.ipv4.icmp_ratelimit=0
	run -0 wired 2 --explain verbs-remote unanswered 192.0.2.1
	[[ $output == *'192.0.2.1 answers by ICMP that nothing listens on UDP port 4791'*'send: dropped'*ICMP* ]]
}

@test "faults, strict mode, captures and top work from one end" {
	machines_on_cable
	machine 2 ibweave up --netdev eth0 --strict
	machine 2 ibweave fault add drop --rate 2%
	stream_start
	stream_goes_on 10
	says 2 'any(.[]; .rule == "injected")' explain
	machine 2 ibweave fault clear
	machine 1 ibweave top --interval 0.1 | grep mlx5_0
	stream_finish

	behind server.log 1 ibv_rc_pingpong -g 1 -n 5 -s 100 -p 12000
	eventually machine_listens 1 12000
	finish $! ibweave capture -w packets -- ibv_rc_pingpong -g 1 -n 5 -s 100 -p 12000 192.0.2.1
	require tshark
	run -0 --separate-stderr tshark -r packets -T fields -e ip.src -e infiniband.bth.opcode
	[[ $(grep -c $'192.0.2.1\t4$' <<<"$output") == 5 && $(grep -c $'192.0.2.2\t4$' <<<"$output") == 5 ]]
}

@test "multicast" {
	machines_on_cable
	behind server.log 1 mckey -m 239.1.1.1 -b 192.0.2.1 -C 5
	server=$!
	has_joined() { admin 1 ip maddress show eth0 | grep -q 239.1.1.1; }
	eventually has_joined
	finish "$server" mckey -m 239.1.1.1 -b 192.0.2.2 -C 5 -s
}

@test "UCX" {
	require ucx_perftest
	machines_on_cable
	export UCX_TLS=rc_x,ud_x
	between ucx_perftest -t tag_bw -s 200000 -n 50 -w 5
	between ucx_perftest -t ucp_fadd -s 8 -n 50 -w 5
	(($(admin 1 ip -j -s link show eth0 | jq '.[0].stats64.rx.bytes') > 10000000))
	run -0 wired 1 ucx_info -d
	[[ $output == *rc_mlx5* && $output != *dc_mlx5* ]]
}

@test "Open MPI on four machines" {
	require mpirun
	[[ -x $BUILD/examples/mpi-exchange ]] || skip "Open MPI's headers are not installed"
	machines_on_switch 4
	# mpirun stands outside the machines, on the switch, and this is its ssh.
	as_lab ip address add 192.0.2.100/24 dev switch
	as_lab ip link set lo up
	cat >enter <<-'END'
		#!/bin/bash
		source "$MACHINES_SOURCE"
		as_lab() { "$@"; }
		machine "${1##*.}" sh -c "${*:2}"
	END
	chmod +x enter
	as_lab timeout -k 2 120 mpirun --allow-run-as-root --bind-to none --mca plm_rsh_agent "$PWD/enter" \
		--mca plm_rsh_no_tree_spawn 1 --host 192.0.2.1,192.0.2.2,192.0.2.3,192.0.2.4 \
		--mca pml ucx --mca osc ucx --mca btl self -x UCX_TLS=rc_x,self \
		ibweave run --netdev eth0 --require-traffic "$BUILD/examples/mpi-exchange" 2>&1 | tee mpi.log
	grep -qx "4 ranks on m1 .*m4" mpi.log
	[[ $(grep -c ': correct$' mpi.log) == 4 && $(<mpi.log) != *'no data'* ]]
}
