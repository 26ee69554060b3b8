#!/usr/bin/env bash
# usage: bench/routing.sh BUILD_DIR
# From nothing to a routed fat tree of 11,664 hosts, beside ibsim with OpenSM; and rerouting it.
# The baseline takes a minute and a half a round.
ROUNDS=${ROUNDS:-3}
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

TREE=36,3
HOSTS=11664
LIMIT=1800
cd "$SCRATCH"

simulator=
trap '[[ -z $simulator ]] || kill "$simulator"; bench_cleanup' EXIT

since() {
	awk "BEGIN { print $EPOCHREALTIME - $1 }"
}

peak_mb() {
	awk '$1 == "VmHWM:" { print $2 / 1024 }' "/proc/$1/status"
}

# The daemon works in the fabric's folder. Asking `ibweave status` would itself raise its peak.
daemon_pid() {
	{ find /proc -maxdepth 2 -name cwd -lname "$SCRATCH/default" 2>/dev/null || true; } | cut -d/ -f3
}

# The fabric is usable once the SA gives a path from the first to the last.
on_ibweave() {
	local began=$EPOCHREALTIME leaf
	ibweave up --fat-tree "$TREE" >/dev/null
	ibweave run saquery -p --src-to-dst "1:$HOSTS" | grep -q 'PathRecord dump'
	since "$began" >>ibweave.s
	peak_mb "$(daemon_pid)" >>ibweave.mb

	leaf=$(ibweave run smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p')
	began=$EPOCHREALTIME
	ibweave link down "lid:$leaf:36" >/dev/null
	since "$began" >>reroute.s
	ibweave down
}

# Memory is the sum of ibsim's peak and OpenSM's.
on_ibsim() {
	local began nodes cache
	export IBSIM_SOCKNAME=bench-$$-$SRANDOM
	cache=$(mktemp -d -p "$SCRATCH")
	ibweave run --fat-tree "$TREE" --sm none ibweave topology dump >tree
	nodes=$(grep -cE '^(Switch|Ca)\s' tree)

	began=$EPOCHREALTIME
	ibsim -s -n -N $((nodes + 16)) -S $((nodes - HOSTS + 16)) -P $((nodes * 37 - HOSTS * 35 + 1024)) \
		tree >/dev/null </dev/null &
	simulator=$!
	until grep -q "@$IBSIM_SOCKNAME:ctl" /proc/net/unix; do
		kill -0 "$simulator"
		sleep 0.01
	done
	SIM_HOST="host1 mlx5_0" OSM_CACHE_DIR=$cache OSM_TMP_DIR=$cache command time -f %M -o kb \
		timeout -k 5 "$LIMIT" ibsim-run opensm -o -F /dev/null -f "$cache/log" >/dev/null
	# OpenSM is slow to exit, so its log gives the time: month, day, second, microsecond.
	date +%s.%N -d "$(awk '/SUBNET UP/ { printf "%s %s %s.%06d", $1, $2, $3, $4; exit }' \
		"$cache/log")" | awk "{ print \$1 - $began }" >>ibsim.s
	grep -q 'SUBNET UP' "$cache/log"
	awk "{ print \$1 / 1024 + $(peak_mb "$simulator") }" kb >>ibsim.mb
	kill "$simulator"
	wait "$simulator" || true
	simulator=
}

for ((round = 0; round < ROUNDS; round++)); do
	on_ibweave
	on_ibsim
done

report "routed and usable, $HOSTS hosts" s ibweave.s "ibsim and OpenSM" ibsim.s "at most 0.02"
report "peak memory" MB ibweave.mb "ibsim and OpenSM" ibsim.mb "below 1"
report_alone "rerouting round a leaf's uplink" s "$(summarize <reroute.s)" "under 0.5"
