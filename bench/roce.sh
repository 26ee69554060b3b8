#!/usr/bin/env bash
# RoCE v2 beside InfiniBand, by perftest, with the interfaces' usual MTU.
# shellcheck disable=SC2317 # compare calls this function.
ROUNDS=${ROUNDS:-15}
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

# perftest FABRIC COLUMN COMMAND...: a column of the result line.
perftest() {
	local port
	port=$(free_port)
	timeout 120 taskset -c 0 ibweave run --fabric "$1" "${@:3}" -F -p "$port" >/dev/null 2>&1 &
	await_listener "$port"
	timeout 120 taskset -c 1 ibweave run --fabric "$1" --host host2 "${@:3}" -F -p "$port" host1 2>/dev/null |
		awk -v column="$2" '$1 ~ /^[0-9]+$/ { print $column }'
	wait $!
}

ibweave up --fabric roce --roce
ibweave up --fabric ib
latency='5 ib_send_lat -s 8 -n 50000'
bandwidth='4 ib_write_bw -s 1048576 -n 3000'
compare "ib_send_lat, 8 B" us "perftest roce $latency -x 3" InfiniBand "perftest ib $latency" "at most 1.1"
compare "ib_write_bw, 1 MiB" MiB/s "perftest roce $bandwidth -x 3" InfiniBand "perftest ib $bandwidth" \
	"at least 0.91"
