#!/usr/bin/env bash
# The data path, by perftest and the pingpong, beside what the machine can do with no fabric.
# shellcheck disable=SC2317 # compare and measure call these functions.
ROUNDS=${ROUNDS:-15}
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

# between SERVER CLIENT COMMAND...: runs a pair, on processors 0 and 1, and prints the client's output.
between() {
	local port
	port=$(free_port)
	timeout 120 taskset -c 0 ibweave run --host "$1" "${@:3}" -p "$port" >/dev/null 2>&1 &
	await_listener "$port"
	timeout 120 taskset -c 1 ibweave run --host "$2" "${@:3}" -p "$port" "$1" 2>/dev/null
	wait $!
}

# perftest COLUMN COMMAND...: a column of the result line.
perftest() {
	between host1 "${CLIENT:-host2}" "${@:2}" -F | awk -v column="$1" '$1 ~ /^[0-9]+$/ { print $column }'
}

# latency PROGRAM [BYTES]
latency() { perftest 5 "$1" -s "${2:-8}" -n 50000; }

tcp_latency() {
	local port
	port=$(free_port)
	timeout 60 taskset -c 0 qperf --listen_port "$port" >/dev/null 2>&1 &
	await_listener "$port"
	timeout 60 taskset -c 1 qperf --listen_port "$port" 127.0.0.1 -uu -t 1 -m 8 tcp_lat quit |
		awk '/latency/ { print $3 / 1000 }'
	wait $!
}

# The slowest of four pairs that all busy-poll on two processors.
crowded_round_trips() {
	local ports=() port
	while ((${#ports[@]} < 4)); do
		port=$(free_port)
		ports+=("$port")
		timeout 120 taskset -c 0,1 ibweave run --host host1 ibv_rc_pingpong -n 50000 -p "$port" >/dev/null &
		await_listener "$port"
	done
	for port in "${ports[@]}"; do
		timeout 120 taskset -c 0,1 ibweave run --host host2 ibv_rc_pingpong -n 50000 -p "$port" host1 &
	done | awk '/usec\/iter/ { print 1e6 / $(NF - 1) }' | sort -g | sed -n 1p
	wait
}

# beside_busy_program [OPTION...]: a round trip's time, on one processor with a loop that computes.
beside_busy_program() {
	local port busy server
	port=$(free_port)
	timeout 120 taskset -c 0 sh -c 'while :; do :; done' &
	busy=$!
	timeout 120 taskset -c 0 ibweave run --host host1 ibv_rc_pingpong -n 5000 -p "$port" "$@" >/dev/null &
	server=$!
	await_listener "$port"
	timeout 120 taskset -c 0 ibweave run --host host2 ibv_rc_pingpong -n 5000 -p "$port" "$@" host1 |
		awk '/usec\/iter/ { print $(NF - 1) }'
	kill "$busy"
	wait "$server"
}

cpu_ns() {
	local pid
	for pid; do cat /proc/"$pid"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# The daemon, and two programs with QPs that wait for a peer.
idle_percent() {
	local pids=() daemon port before
	daemon=$(ibweave status --json | jq .pid)
	while ((${#pids[@]} < 2)); do
		port=$(free_port)
		ibweave run ibv_rc_pingpong -e -p "$port" >/dev/null 2>&1 &
		pids+=($!)
		await_listener "$port"
	done
	sleep 1
	before=$(cpu_ns "$daemon" "${pids[@]}")
	sleep 2
	awk -v ns=$(($(cpu_ns "$daemon" "${pids[@]}") - before)) 'BEGIN { print ns / 2e7 }'
	kill "${pids[@]}"
	wait || true
}

milliseconds() {
	local start=$EPOCHREALTIME
	"$@"
	awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print (end - start) * 1000 }'
}

ROUNDS=21 measure "ibweave run true, starting its fabric" ms "milliseconds ibweave run --hosts 2 true" "under 50"

ibweave up
compare "ib_send_lat, 8 B" us "latency ib_send_lat" "TCP loopback" tcp_latency "at most 0.1"
for program in ib_send_lat ib_write_lat; do
	compare "$program, 8 B" us "latency $program" \
		"shared-memory ping-pong" "bench-baseline shared-latency" "at most 3"
done
for work in ib_{write,read,atomic}_lat\ 8 "ib_send_lat 1024"; do
	compare "${work/ /, } B" us "latency $work" \
		"process_vm_writev ping-pong" "bench-baseline copy-latency" "at most 0.3"
done
compare "ib_write_bw, 64 KiB" MiB/s "perftest 4 ib_write_bw -s 65536 -n 100000 -N" \
	memcpy "bench-baseline memcpy-64k" "at least 0.8"
compare "ib_write_bw, 1 MiB" MiB/s "perftest 4 ib_write_bw -s 1048576 -n 5000" \
	memcpy "bench-baseline memcpy-1m" "at least 0.8"
compare "8 B writes in lists of 32" M/s "perftest 5 ib_write_bw -s 8 -l 32 -n 4000000 -N" \
	"process_vm_writev" "bench-baseline copy-rate" "at least 20"
compare "8 B writes by address: process_vm_writev" M/s "bench-baseline copy-rate" \
	"pwritev to /proc/PID/mem" "bench-baseline file-rate" "at least 1"
measure "slowest of four pingpong pairs on two cores" "round trips/s" crowded_round_trips "at least 10000"
compare "polling pingpong beside a busy program" us beside_busy_program \
	"sleeping on a completion channel" "beside_busy_program -e" none
ROUNDS=3 measure "idle fabric with two idle programs" "% of a core" idle_percent "under 1"
ibweave down

ibweave up --adapters 2
compare "send latency with 1,000 QPs" us "ibweave run bench-many-qps 1000" \
	"1 QP" "ibweave run bench-many-qps 1" "at most 1.2"
ibweave down

ibweave up --fat-tree 4,3
compare "ib_send_lat through 5 switches" us "CLIENT=host16 latency ib_send_lat" \
	"through 1" "latency ib_send_lat" "at most 1.2"
