#!/usr/bin/env bats
# rdma-core's examples and perftest, between host1 and host2. IBWEAVE_SLOW_TESTS=1 adds every size.
load common

setup() {
	common_setup
	ibweave up
}

perftest() {
	pair "$@" -F
	grep -qE '^ *[0-9]+ +[0-9]+ +[0-9.]+' client.log
}

@test "ibv_devinfo shows a ConnectX-5 with an active port" {
	run -0 on host2 ibv_devinfo -v
	[[ $output =~ vendor_part_id:[[:space:]]+4119 && $output =~ port_lid:[[:space:]]+2 ]]
	[[ $output == *PORT_ACTIVE* && $output == *InfiniBand* && $output == *fe80:0000* ]]
}

@test "the pingpongs, polling and with events, with their data checked" {
	local service
	for service in rc uc ud srq; do
		pair "ibv_${service}_pingpong" -n 200 -c
		run -1 grep -q invalid server.log
		pair "ibv_${service}_pingpong" -n 200 -e
	done
}

@test "the pingpongs with a GRH, ibv_wr, paging on demand, timestamps, device memory and XRC" {
	local flags
	for flags in '-g 0' -N -o '-o -O -P' -t '-j -c'; do
		# shellcheck disable=SC2086 # Some are several words.
		pair ibv_rc_pingpong -n 200 $flags
	done
	pair ibv_xsrq_pingpong -n 200
}

@test "perftest's latency tests" {
	local operation
	for operation in send write read atomic; do
		perftest "ib_${operation}_lat" -n 100
	done
}

@test "perftest's bandwidth tests, on eight QPs" {
	local operation
	for operation in send write read atomic; do
		perftest "ib_${operation}_bw" -n 100 -q 8
	done
}

@test "perftest over UC, UD, XRC and DC, and with paging on demand" {
	perftest ib_write_bw -n 100 -c UC
	perftest ib_send_bw -n 100 -c UD
	perftest ib_send_bw -n 100 -c XRC
	perftest ib_read_bw -n 100 -c DC
	perftest ib_write_bw -n 100 --odp
}

@test "perftest at every size" {
	local test
	require_slow
	for test in ib_{send,write,read}_{lat,bw}; do
		LIMIT=600 perftest "$test" -a -n 100
		grep -q '^ *8388608 ' client.log
	done
}

@test "the demo" {
	run -0 timeout 300 "$SOURCE/scripts/demo" "$BUILD"
	[[ $output == *'1000 iters'*'RDMA_Write BW Test'*'none lost'* ]]
}
