# What every end-to-end test shares: `load common`.
#
# Each test gets a runtime folder of its own, so its `default` fabric is its own too. A file that
# defines setup() or teardown() calls common_setup or common_teardown from it.

bats_require_minimum_version 1.5.0

SOURCE=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${IBWEAVE_BUILD:-$SOURCE/build}
PATH=$BUILD/bin:$BUILD/tests/bin:$SOURCE/tests/e2e/bin:$PATH:/usr/sbin:/sbin
if [[ ${LINK_LAYER:-} == roce ]]; then
	PATH=$SOURCE/tests/e2e/roce-bin:$PATH
fi
# What the hosts' interfaces are called, before their numbers.
NETDEV=${LINK_LAYER:-ib}
export SOURCE BUILD PATH NETDEV

common_setup() {
	unset IBWEAVE_FABRIC IBWEAVE_HOST
	IBWEAVE_RUNTIME_DIR=$(mktemp -d "${TMPDIR:-/tmp}/ibweave-test.XXXXXX")
	export IBWEAVE_RUNTIME_DIR
	started=()
	cd "$BATS_TEST_TMPDIR" || return
}

common_teardown() {
	local pid folder
	for pid in "${started[@]}"; do
		# `timeout` leads a process group, which holds all that the command started.
		kill -KILL -- "-$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	for folder in "$IBWEAVE_RUNTIME_DIR"/*/; do
		if [[ -S $folder/socket ]]; then
			ibweave down --fabric "$(basename "$folder")" || true
		fi
	done
	rm -rf "$IBWEAVE_RUNTIME_DIR"
}

setup() { common_setup; }
teardown() { common_teardown; }

# on HOST COMMAND...: runs a command on a host of the current fabric, for $LIMIT seconds at most.
on() {
	timeout -k 2 "${LIMIT:-120}" ibweave run --host "$1" -- "${@:2}"
}

# start LOG HOST COMMAND...: the same in the background. $! is its id; teardown ends it.
start() {
	# Whoever waits for a line in the log must not find an earlier command's.
	: >"$1"
	timeout -k 2 "${LIMIT:-120}" ibweave run --host "$2" -- "${@:3}" >"$1" 2>&1 3>&- &
	started+=("$!")
}

# start_capture NAME [OPTION...]: captures the current fabric into NAME.pcap. $! is the capture's id.
start_capture() {
	: >"$1.log"
	timeout 120 ibweave capture -w "$1.pcap" "${@:2}" 2>"$1.log" 3>&- &
	started+=("$!")
	eventually grep -qs capturing "$1.log"
}

# stop_capture ID
stop_capture() {
	kill -TERM "$1"
	wait "$1"
}

# eventually COMMAND...: waits until a command succeeds.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-60}))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "still false: $*" >&2
			return 1
		fi
		sleep 0.02
	done
}

# holds FILTER: of the JSON on standard input. Plain `jq -e` 1.6 would also pass when there is none.
holds() {
	jq -en "input | ($1)" >/dev/null
}

status_holds() {
	ibweave status --json | holds "$1"
}

cm_listening() {
	status_holds 'any(.cm_ids[]; .state == "listening")'
}

no_cm_ids() {
	status_holds '.cm_ids == []'
}

listening() {
	grep -qsE ":$(printf %04X "$1") 0+:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# A TCP port below the ephemeral range that no socket has.
free_port() {
	local port
	while port=$((12000 + SRANDOM % 20000)); do
		if ! grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6; then
			echo "$port"
			return
		fi
	done
}

# pair COMMAND...: runs a program that takes `-p PORT [SERVER]` as a server on host1 and as its
# client on host2. Both must succeed. Their output is in server.log and client.log.
pair() {
	local port server status=0
	port=$(free_port)
	if on_roce && [[ $1 == ibv_*_pingpong ]]; then
		set -- "$@" -g 3
	fi
	start server.log host1 "$@" -p "$port"
	server=$!
	eventually listening "$port" &&
		on host2 "$@" -p "$port" host1 >client.log 2>&1 &&
		wait "$server" || status=$?
	if ((status)); then
		echo "failed: $*"
		tail -n 20 server.log client.log
	fi
	return "$status"
}

# require PROGRAM...: skips the test where an optional program is not installed.
require() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# With LINK_LAYER=roce the same tests run on Ethernet: see on-roce.
on_roce() {
	[[ ${LINK_LAYER:-} == roce ]]
}

# require_infiniband WHAT
require_infiniband() {
	! on_roce || skip "Ethernet has no $1"
}

# IBWEAVE_SLOW_TESTS=1 adds the tests and the combinations that take minutes.
slow() {
	[[ ${IBWEAVE_SLOW_TESTS:-} ]]
}

require_slow() {
	slow || skip "set IBWEAVE_SLOW_TESTS=1"
}

# Clearing UCX's default buffers, in huge pages, would take most of each test's time.
shrink_ucx_buffers() {
	export UCX_IB_ALLOC=mmap UCX_IB_RX_QUEUE_LEN=256 UCX_IB_RX_BUFS_GROW=256 UCX_IB_TX_BUFS_GROW=128
}
