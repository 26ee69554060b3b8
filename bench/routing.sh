#!/usr/bin/env bash
# usage: bench/routing.sh BUILD_DIR
# From nothing to a routed fat tree, and rerouting it. The baseline, ibsim with OpenSM, needs many
# minutes for the 11,664 hosts, so it runs on 648 of them unless WITH_IBSIM=1.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

LIMIT=7200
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

# on_ibweave TREE HOSTS: the fabric is usable once the SA gives a path from the first to the last.
on_ibweave() {
	local began=$EPOCHREALTIME leaf
	ibweave up --fat-tree "$1" >/dev/null
	ibweave run saquery -p --src-to-dst "1:$2" | grep -q 'PathRecord dump'
	since "$began" >>"ibweave-$2.s"
	peak_mb "$(daemon_pid)" >>"ibweave-$2.mb"
	awk '{ print $1 / 1e9 }' "/proc/$(daemon_pid)/schedstat" >>"cpu-$2.s"

	leaf=$(ibweave run smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p')
	began=$EPOCHREALTIME
	ibweave link down "lid:$leaf:36" >/dev/null
	since "$began" >>"reroute-$2.s"
	ibweave down
}

# on_ibsim TREE HOSTS: memory is the sum of ibsim's peak and OpenSM's.
on_ibsim() {
	local began nodes cache
	export IBSIM_SOCKNAME=bench-$$-$SRANDOM
	cache=$(mktemp -d -p "$SCRATCH")
	ibweave run --fat-tree "$1" --sm none ibweave topology dump >tree
	nodes=$(grep -cE '^(Switch|Ca)\s' tree)

	began=$EPOCHREALTIME
	ibsim -s -n -N $((nodes + 16)) -S $((nodes - $2 + 16)) -P $((nodes * 37 - $2 * 35 + 1024)) \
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
		"$cache/log")" | awk "{ print \$1 - $began }" >>"ibsim-$2.s"
	grep -q 'SUBNET UP' "$cache/log"
	awk "{ print \$1 / 1024 + $(peak_mb "$simulator") }" kb >>"ibsim-$2.mb"
	kill "$simulator"
	wait "$simulator" || true
	simulator=
}

# row WORK HOSTS UNIT TARGET RATIO_TARGET
row() {
	local work="$1, $2 hosts" ours
	ours=$(summarize <"ibweave-$2.${3,,}")
	if [[ -f ibsim-$2.s ]]; then
		report "$work" "$3" "$ours" "ibsim and OpenSM" "$(summarize <"ibsim-$2.${3,,}")" "$5"
	else
		report_alone "$work" "$3" "$ours" "$4"
	fi
}

for ((round = 0; round < ROUNDS; round++)); do
	on_ibweave 36,3 11664
	on_ibweave 36,2 648
	on_ibsim 36,2 648
done
[[ -z ${WITH_IBSIM:-} ]] || on_ibsim 36,3 11664

row "routed and usable" 11664 s "under 2" "at most 0.02"
report_alone "the daemon's CPU time until then" s "$(summarize <cpu-11664.s)" "under 2"
row "peak memory" 11664 MB "under 150" "below 1"
report_alone "rerouting round a leaf's uplink, 11664 hosts" s "$(summarize <reroute-11664.s)" \
	"under 0.5"
row "routed and usable" 648 s - "below 1"
row "peak memory" 648 MB - "below 1"
