# What the benchmarks share. Each is run as `bench/NAME.sh BUILD_DIR`, and sources this.
# shellcheck shell=bash
set -euo pipefail

BUILD=$(cd "${1:?usage: $0 BUILD_DIR}" && pwd)
ROUNDS=${ROUNDS:-9}
SCRATCH=$(mktemp -d)
IBWEAVE_RUNTIME_DIR=$SCRATCH
PATH=$BUILD/bin:$BUILD/bench:$BUILD/tests/bin:$PATH:/usr/sbin
export IBWEAVE_RUNTIME_DIR PATH LC_ALL=C
unset IBWEAVE_FABRIC IBWEAVE_HOST

bench_cleanup() {
	local folder
	for folder in "$SCRATCH"/*/; do
		[[ ! -S $folder/socket ]] || ibweave down --fabric "$(basename "$folder")" || true
	done
	rm -rf "$SCRATCH"
}
trap bench_cleanup EXIT

# summarize: reads one number a line, and prints "MEDIAN LOWEST HIGHEST".
summarize() {
	sort -g | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)], v[1], v[NR] }'
}

# report WORK UNIT OURS BASELINE THEIRS TARGET: OURS and THEIRS are files with a figure for each round.
# The ratio is taken within each round, since the machine's speed can change between them.
report() {
	awk -v work="$1" -v unit="$2" -v ours="$(summarize <"$3")" -v name="$4" \
		-v theirs="$(summarize <"$5")" -v target="$6" \
		-v ratios="$(paste "$3" "$5" | awk '{ print $1 / $2 }' | summarize)" 'BEGIN {
		split(ours, a, " "); split(theirs, b, " "); split(ratios, r, " ")
		printf "%s: %.4g %s (%.4g-%.4g); %s: %.4g (%.4g-%.4g); ratio %.3g (%.3g-%.3g), target %s\n",
			work, a[1], unit, a[2], a[3], name, b[1], b[2], b[3], r[1], r[2], r[3], target
	}'
}

# report_alone WORK UNIT "MEDIAN LOW HIGH" TARGET: for a figure that has no baseline.
report_alone() {
	awk -v work="$1" -v unit="$2" -v ours="$3" -v target="$4" 'BEGIN {
		split(ours, a, " ")
		printf "%s: %.6g %s (%.6g-%.6g); target %s\n", work, a[1], unit, a[2], a[3], target
	}'
}

# compare WORK UNIT OURS BASELINE THEIRS TARGET: OURS and THEIRS are commands that print a number.
# They take turns, so that a change in the machine's load touches both.
compare() {
	local round ours=() theirs=()
	for ((round = 0; round < ROUNDS; round++)); do
		ours+=("$(eval "$3")")
		theirs+=("$(eval "$5")")
	done
	printf '%s\n' "${ours[@]}" >"$SCRATCH/ours"
	printf '%s\n' "${theirs[@]}" >"$SCRATCH/theirs"
	report "$1" "$2" "$SCRATCH/ours" "$4" "$SCRATCH/theirs" "$6"
}

# measure WORK UNIT OURS TARGET
measure() {
	local round
	report_alone "$1" "$2" "$(for ((round = 0; round < ROUNDS; round++)); do eval "$3"; done |
		summarize)" "$4"
}

free_port() {
	local port
	while port=$((12000 + SRANDOM % 20000)); do
		grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
	done
	echo "$port"
}

await_listener() {
	local tries
	for ((tries = 0; tries < 3000; tries++)); do
		! grep -qsE ":$(printf %04X "$1") 0+:0000 0A" /proc/net/tcp /proc/net/tcp6 || return 0
		sleep 0.01
	done
	return 1
}
