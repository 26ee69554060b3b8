#!/usr/bin/env bash
# --netdev between two network namespaces, on a veth pair with MTU 9000, beside bare sockets there.
# shellcheck disable=SC2317 # compare calls these functions.
ROUNDS=${ROUNDS:-7}
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/machines.bash
source "$(dirname "$0")/../tests/machines.bash"

lab_is_possible || { echo "skipped: this user cannot make namespaces" && exit; }
lab_open "$SCRATCH/lab"
trap 'lab_close; bench_cleanup' EXIT
machines_on_cable

# between COMMAND...: each machine has a processor. The command ends in the option for its port.
between() {
	local port=$((12000 + SRANDOM % 20000))
	machine 1 taskset -c 0 "$@" "$port" >/dev/null 2>&1 &
	until machine_listens 1 "$port"; do sleep 0.01; done
	machine 2 taskset -c 1 "$@" "$port" 192.0.2.1 2>/dev/null
	wait $!
}

# perftest COLUMN COMMAND...: a column of the result line.
perftest() {
	between ibweave run --netdev eth0 "${@:2}" -F -x 1 -p |
		awk -v column="$1" '$1 ~ /^[0-9]+$/ { print $column }'
}

bandwidth() { perftest 4 ib_write_bw -s 1048576 -n "$1"; }

with_loss() {
	lose "$1" 1 2
	bandwidth 500
}

compare "ib_send_lat, 8 B" us "perftest 5 ib_send_lat -s 8 -n 50000" \
	"a UDP ping-pong that spins" "between bench-sockets udp" "at most 1.5"
compare "ib_write_bw, 1 MiB" MiB/s "bandwidth 2000" TCP "between bench-sockets tcp" "at least 0.5"

command -v nft >/dev/null || { echo "skipped: loss needs nft" && exit; }
compare "the same, 1% of datagrams dropped" MiB/s "with_loss 1" "without loss" "with_loss 0" \
	"at least 0.3"
split_datagrams 1 2
compare "the same as single packets, 1% dropped" MiB/s "with_loss 1" "without loss" "with_loss 0" \
	"at least 0.3"
