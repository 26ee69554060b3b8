#!/usr/bin/env bats
# One simulated fabric, shared by containers. Each has user, PID and mount namespaces of its own,
# so none can see another's processes, and each command is process 1.

load common

setup() {
	common_setup
	LAB=$IBWEAVE_RUNTIME_DIR/lab
	mkdir -p "$LAB"/{volume,mnt}
	cp -r "$BUILD"/{bin,lib*/} "$LAB"
	cp "$BUILD"/tests/bin/verbs-{containers,no_proc,processes} "$LAB/bin"
	cp "$BUILD/tests/librping-exit.so" "$LAB"
	AS_USER=()
	if ((EUID == 0)); then
		chown -R 65534 "$IBWEAVE_RUNTIME_DIR"
		AS_USER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	fi
	cd "$LAB" || return
	AS_USER+=(env "PATH=$LAB/bin:/usr/bin:/bin:/usr/sbin" "IBWEAVE_RUNTIME_DIR=$LAB/volume/ibweave")
	# The volume is at another path than the daemon knows.
	# shellcheck disable=SC2016
	CONTAINER=(timeout -k 2 120 "${AS_USER[@]}" unshare -rmpf --kill-child --mount-proc sh -ec
		'mount --bind volume mnt; IBWEAVE_RUNTIME_DIR=$PWD/mnt/ibweave exec "$@"' sh)
	container true || skip "this user cannot make user, PID and mount namespaces"
}

container() {
	"${CONTAINER[@]}" "$@"
}

# inside HOST [OPTION...] COMMAND...
inside() {
	container ibweave run --host "$@"
}

# behind LOG COMMAND...: a container in the background. $! is its id; teardown ends it.
behind() {
	"${CONTAINER[@]}" "${@:2}" >"$1" 2>&1 3>&- &
	started+=("$!")
}

# fabric [SHAPE...]: in a container that runs nothing else.
fabric() {
	timeout -k 2 300 "${AS_USER[@]}" unshare -rmpf --kill-child --mount-proc sh -ec \
		'ibweave up "$@"; touch up; exec sleep 300' sh "$@" 3>&- &
	started+=("$!")
	eventually test -e up
}

# says FILTER [SUBCOMMAND...]
says() {
	local filter=$1
	shift
	container ibweave "${@:-status}" --json | holds "$filter"
}

listens() { says 'any(.cm_ids[]; .state == "listening")'; }
both_are_ready() { says '[.processes[] | select(.qps[0].state == "RTS").pid] == [1, 1]'; }

# finish COMMAND...: the client of the last container in the background. Both must succeed.
finish() {
	local server=${started[-1]}
	if ! "$@" >client.log 2>&1 || ! wait "$server"; then
		tail -n 20 server.log client.log
		return 1
	fi
}

# between COMMAND...: as `pair`.
between() {
	local port
	port=$(free_port)
	behind server.log ibweave run --host host1 "$@" -p "$port"
	eventually listening "$port"
	finish inside host2 "$@" -p "$port" host1
}

stock_programs() {
	# shellcheck disable=SC2016
	local rping=(sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/librping-exit.so exec rping -C 10 -V "$@"' sh)
	between ibv_rc_pingpong -c -e -n 100 "$@"
	between ibv_ud_pingpong -c -s 512 -n 100 "$@"
	between ib_read_bw -F -n 100
	behind server.log ibweave run --host host1 --fail-on-error --require-traffic "${rping[@]}" -s
	eventually listens
	# rdma_cm needs no shared network namespace.
	finish container unshare -n ibweave run --host host2 --require-traffic "${rping[@]}" -c -a host1
	eventually says '.processes == []'
}

# A pingpong that does not end. Sets $server.
start_traffic() {
	local port endless=(ibv_rc_pingpong -e -n 1000000000)
	port=$(free_port)
	behind server.log ibweave run --host host1 "${endless[@]}" -p "$port"
	server=$!
	eventually listening "$port"
	behind client.log ibweave run --host host2 "${endless[@]}" -p "$port" host1
	eventually both_are_ready
}

@test "stock programs talk between containers, on InfiniBand" {
	fabric
	stock_programs
	inside host2 ibnetdiscover | grep host1
}

@test "and on RoCE" {
	fabric --roce
	stock_programs -g 3
}

@test "peers with equal pids are stopped, killed and replaced" {
	fabric --hosts 1 --adapters 2
	TEST_CONTAINERS=1 inside host1 verbs-processes
}

@test "deregistering waits for a writer that runs, and not for one that is stopped" {
	fabric --hosts 1 --adapters 2
	TEST_CONTAINERS=1 inside host1 verbs-no_proc
	# With a limit on the size of files nothing is pinned, so the kernel makes the copies.
	TEST_CONTAINERS=1 inside host1 prlimit --fsize=1000000000 verbs-no_proc
}

@test "the commands work from any container, and on any" {
	local server ending=0
	fabric
	start_traffic
	says '[.processes[].name] == ["ibv_rc_pingpong", "ibv_rc_pingpong"]'
	says '[.qps[].pid] == [1, 1]' top --interval 0.05
	container ibweave capture --count 10 -w traffic.pcap
	[ -s traffic.pcap ]
	container ibweave fault add host-crash --host host1
	wait "$server" || ending=$?
	[ "$ending" = 137 ]
	says 'any(.outcome == "crashed" and .pid == 1 and .host == "host1")' explain
	container ibweave link down host2
	inside host2 ibstat | grep 'State: Down'
	container ibweave down
	run ! container ibweave status
}

@test "run follows its own programs alone, also in a nested container" {
	local nested=(unshare -mpf --mount-proc)
	fabric
	behind bystander.log ibweave run --fail-on-error sh -c \
		'ibv_devinfo; touch began; until [ -e ended ]; do sleep 0.02; done'
	eventually test -e began
	run -1 inside host1 --fail-on-error sh -c 'rping -c -a host2; true'
	[[ $output == *"host1 pid "[0-9]" "* ]]
	run -1 inside host1 --fail-on-error "${nested[@]}" sh -c 'rping -c -a host2; true'
	[[ $output == *"host1 pid 2 "* ]]
	touch ended
	wait "${started[-1]}"
	run -1 inside host1 --require-traffic ibv_devinfo
}

@test "a container's fault and its lease end with its command" {
	behind first.log sh -c 'ibweave run sh -c "touch began; until [ -e joined ]; do sleep 0.02; done"
		touch left; exec sleep 300'
	eventually test -e began
	inside host2 --fault 'drop --rate 1%' ibweave fault list --json | holds 'length == 1'
	eventually says '. == []' fault list
	# This command closes its lease's descriptor, and still counts.
	behind second.log ibweave run bash -c 'exec 200>&-; touch joined; until [ -e ended ]; do sleep 0.02; done'
	eventually test -e left
	says '.fabric == "default"'
	touch ended
	eventually test ! -e volume/ibweave/default
}

@test "a daemon that can see a container's threads holds them, and strict mode sees its memory" {
	container env TEST_CONTAINERS=1 ibweave run --hosts 1 --adapters 2 --strict verbs-containers visible
	fabric --hosts 1 --adapters 2
	TEST_CONTAINERS=1 inside host1 verbs-containers hidden
}

@test "a container needs a /proc of its own" {
	fabric
	run -1 container unshare -pf ibweave run ibv_rc_pingpong
	[[ $output == *"without a /proc of this one; mount it"* ]]
	container unshare -pf ibweave status
}
