#!/usr/bin/env bash
# What `ibweave run` costs a program that uses no RDMA.
# The difference is far smaller than the noise of one round, so there are many.
ROUNDS=${ROUNDS:-31}
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
SOURCE=$(cd "$(dirname "$0")/.." && pwd)

# cpu_seconds COMMAND...: user and system time, which the machine's other work disturbs least.
cpu_seconds() {
	local TIMEFORMAT='%3U %3S'
	{ time "$@" >/dev/null 2>&1 || true; } 2>&1 | awk '{ print $1 + $2 }'
}

overhead() {
	local command
	printf -v command '%q ' "${@:2}"
	"${@:2}" >/dev/null 2>&1 || true
	compare "$1" "s of CPU" "cpu_seconds ibweave run $command" "without ibweave run" \
		"cpu_seconds $command" "at most 1.03"
}

ibweave up
cd "$SCRATCH"
overhead "find, with a stat of each file" find /usr/include /usr/lib /usr/share -size +1G
overhead "a build" cc -O2 -D_GNU_SOURCE -I"$SOURCE/src" -c "$SOURCE"/src/{base,wire}/*.c
