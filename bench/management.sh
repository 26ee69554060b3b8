#!/usr/bin/env bash
# usage: bench/management.sh BUILD_DIR
# A cold OpenSM sweep and ibnetdiscover, on a fat tree of 3,456 hosts and on ibsim's copy of it.
# FAT_TREE names another tree. A round takes half a minute.
ROUNDS=${ROUNDS:-5}
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

FAT_TREE=${FAT_TREE:-24,3}
LIMIT=900
cd "$SCRATCH"

simulator=
trap '[[ -z $simulator ]] || kill "$simulator"; bench_cleanup' EXIT

cpu_seconds() {
	awk '{ print $1 / 1e9 }' "/proc/$1/schedstat"
}

# timed NAME PID COMMAND...: adds the command's time, and PID's CPU time meanwhile, to NAME's files.
timed() {
	local cpu began=$EPOCHREALTIME
	cpu=$(cpu_seconds "$2")
	timeout -k 5 "$LIMIT" "${@:3}" >output </dev/null
	awk "BEGIN { print $EPOCHREALTIME - $began }" >>"$1.wall"
	awk "BEGIN { print $(cpu_seconds "$2") - $cpu }" >>"$1.cpu"
}

# exercise NAME PID LAUNCHER...: both jobs, on the fabric that process PID simulates.
exercise() {
	local cache
	cache=$(mktemp -d -p "$SCRATCH")
	OSM_CACHE_DIR=$cache OSM_TMP_DIR=$cache \
		timed "$1-sweep" "$2" "${@:3}" opensm -o -F /dev/null -f "$cache/log"
	grep -q 'SUBNET UP' "$cache/log"
	timed "$1-discover" "$2" "${@:3}" ibnetdiscover
	[[ $(grep -cE '^(Switch|Ca)\s' output) == "$nodes" ]]
}

on_ibweave() {
	ibweave up --fat-tree "$FAT_TREE" --sm none >/dev/null
	exercise ibweave "$(ibweave status --json | jq .pid)" ibweave run --
	ibweave down
}

on_ibsim() {
	export IBSIM_SOCKNAME=bench-$$-$SRANDOM
	ibsim -s -n -N $((nodes + 16)) -S $((nodes + 16)) -P $((nodes * 64)) tree >/dev/null </dev/null &
	simulator=$!
	until grep -q "@$IBSIM_SOCKNAME:ctl" /proc/net/unix; do
		kill -0 "$simulator"
		sleep 0.05
	done
	SIM_HOST="host1 mlx5_0" exercise ibsim "$simulator" ibsim-run
	kill "$simulator"
	wait "$simulator" || true
	simulator=
}

ibweave run --fat-tree "$FAT_TREE" --sm none ibweave topology dump >tree
nodes=$(grep -cE '^(Switch|Ca)\s' tree)
hosts=$(grep -cE '^Ca\s' tree)
for ((round = 0; round < ROUNDS; round++)); do
	on_ibweave
	on_ibsim
done

# row WORK FILE TARGET
row() {
	report "$1, $hosts hosts" s "ibweave-$2" ibsim "ibsim-$2" "$3"
}
row "OpenSM sweep" sweep.wall "at most 1"
row "ibnetdiscover" discover.wall "at most 1"
row "fabric CPU for an OpenSM sweep" sweep.cpu "at most 0.5"
row "fabric CPU for ibnetdiscover" discover.cpu "at most 0.5"
