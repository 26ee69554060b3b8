#!/usr/bin/env bats
# What a fabric may remove, how it stops, and what it says when it lacks space or descriptors.
# shellcheck disable=SC2016 # The shells that `run` starts expand these.
load common

daemon_pid() {
	ibweave status --json "$@" | jq .pid
}

# Without an init that reaps, a daemon that has ended stays a zombie.
has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

listing() {
	find "$IBWEAVE_RUNTIME_DIR" "$BATS_TEST_TMPDIR/outside" -mindepth 1 -printf '%p %y %s %l\n' | sort
}

# refused NAME PATH: no command takes the name, each says what is in the way, and nothing changes.
refused() {
	local before
	mkdir -p outside
	before=$(listing)
	run -1 ibweave up --fabric "$1"
	[[ $output == *"is taken"*"$IBWEAVE_RUNTIME_DIR/$2;"* ]]
	run -1 ibweave down --fabric "$1"
	run -125 ibweave run --fabric "$1" true
	[[ $(listing) == "$before" ]]
}

require_namespaces() {
	unshare -rmpf --mount-proc true || skip "needs user namespaces"
}

@test "a folder, file or link that no fabric made keeps its name and contents" {
	local runtime=$IBWEAVE_RUNTIME_DIR
	mkdir -p outside "$runtime"/{project/hosts,default,empty}
	echo precious | tee outside/log "$runtime"/{project/hosts/a,project/log,default/log,file} >/dev/null
	ln -s "$PWD/outside" "$runtime/link"
	ln -s nowhere "$runtime/dangling"
	mkfifo "$runtime/fifo"
	for name in project default empty file link dangling fifo; do
		refused "$name" "$name"
	done
}

@test "so does whatever stands in the place of the lock or the journal" {
	local runtime=$IBWEAVE_RUNTIME_DIR
	echo '{"version":3,"mine":1}' | tee "$runtime"/{Cargo.lock,tests.failures} >/dev/null
	ln -s "$PWD/outside/new" "$runtime/a.lock"
	ln -s "$PWD/outside/new" "$runtime/b.failures"
	mkdir "$runtime"/{c.lock,d.failures}
	for path in Cargo.lock tests.failures a.lock b.failures c.lock d.failures; do
		refused "${path%.*}" "$path"
	done
}

@test "a file that takes the journal's name while the fabric is up is not replaced" {
	ibweave up --memlock 64K
	echo precious >"$IBWEAVE_RUNTIME_DIR/default.failures"
	run -1 on host1 ibv_rc_pingpong -s 100000
	ibweave explain --json | holds 'length == 1'
	ibweave down
	[[ $(<"$IBWEAVE_RUNTIME_DIR/default.failures") == precious ]]
}

@test "another user's fabric folder is refused" {
	((EUID == 0)) || skip "needs root to be two users"
	ibweave up --fabric lab
	pid=$(daemon_pid --fabric lab)
	kill -KILL "$pid"
	eventually has_ended "$pid"
	chown -R 65534 "$IBWEAVE_RUNTIME_DIR/lab"
	refused lab lab
}

@test "what a killed daemon left is removed by up and by down" {
	for next in up down; do
		ibweave up
		on host1 ibv_devinfo
		pid=$(daemon_pid)
		kill -KILL "$pid"
		eventually has_ended "$pid"
		run ibweave "$next"
		[[ ! -e $IBWEAVE_RUNTIME_DIR/default/hosts ]]
	done
	[[ $(ls -A "$IBWEAVE_RUNTIME_DIR") == default.lock ]]
}

@test "a user's file in a fabric's folder outlives the fabric, and no link is followed" {
	local folder=$IBWEAVE_RUNTIME_DIR/default
	mkdir outside
	ibweave up
	on host1 ibv_devinfo
	touch outside/a "$folder/notes"
	ln -s "$PWD/outside" "$folder/hosts/host1/link"
	ibweave down
	[[ $(ls "$folder") == notes && -e outside/a ]]

	ibweave up
	on host1 ibv_devinfo
	rm "$folder/notes"
	ibweave down
	[[ ! -e $folder ]]
}

@test "a folder that is mounted in a fabric's is not entered" {
	require_namespaces
	mkdir outside
	touch outside/a
	unshare -rm sh -ec 'ibweave up; mkdir -p "$0"; mount --bind outside "$0"; ibweave down' \
		"$IBWEAVE_RUNTIME_DIR/default/hosts/mounted"
	[[ -e outside/a ]]
}

@test "a relative runtime folder works, wherever the program goes" {
	local fabrics=$PWD/fabrics
	IBWEAVE_RUNTIME_DIR=fabrics ibweave run --hosts 2 sh -ec 'cd /; ibv_devinfo; ibweave status'
	[[ -z $(ls -A "$fabrics") ]]
	IBWEAVE_RUNTIME_DIR=fabrics ibweave run sh -ec 'cd /; ibv_devinfo'
	eventually test ! -e "$fabrics/default"

	cd "$IBWEAVE_RUNTIME_DIR/.."
	relative=$(basename "$IBWEAVE_RUNTIME_DIR")
	IBWEAVE_RUNTIME_DIR=$relative ibweave up
	# Here no `run` has made the path absolute.
	IBWEAVE_RUNTIME_DIR=$relative IBWEAVE_FABRIC=default IBWEAVE_HOST=host2 \
		LD_PRELOAD=$(echo "$BUILD"/lib*/ibweave/libibweave.so) \
		bash -ec 'cd /proc; exec 5<>/dev/infiniband/uverbs0 6</sys/class/infiniband/mlx5_0/node_desc'
	IBWEAVE_RUNTIME_DIR=$relative ibweave down
	[[ $(ls -A "$IBWEAVE_RUNTIME_DIR") == default.lock ]]
}

@test "down stops a fabric from another PID namespace" {
	require_namespaces
	ibweave up
	pid=$(daemon_pid)
	run -0 unshare -rpf --mount-proc ibweave down
	[[ ! -e $IBWEAVE_RUNTIME_DIR/default ]]
	eventually has_ended "$pid"
}

@test "a daemon stops when its socket, its folder or the runtime folder goes" {
	local runtime=$IBWEAVE_RUNTIME_DIR
	for path in "$runtime/default/socket" "$runtime/default" "$runtime"; do
		ibweave up
		pid=$(daemon_pid)
		rm -r "$path"
		eventually has_ended "$pid"
		[[ ! -e $runtime/default ]]
	done
}

@test "a daemon that has lost its folder leaves its successor alone" {
	ibweave up
	old=$(daemon_pid)
	kill -STOP "$old"
	rm -r "$IBWEAVE_RUNTIME_DIR/default"
	ibweave up --hosts 3
	on host3 ibv_devinfo
	kill -CONT "$old"
	eventually has_ended "$old"
	on host3 ibv_devinfo
}

# leave_free PID COUNT: lowers the daemon's limit until it can open just so many descriptors.
leave_free() {
	local limit=0 free=0
	while [[ -L /proc/$1/fd/$limit ]] || ((free++ < $2)); do
		limit=$((limit + 1))
	done
	prlimit --pid "$1" --nofile="$limit:"
}

descriptors() {
	find "/proc/$1/fd" -mindepth 1 | wc -l
}

has_descriptors() {
	(($(descriptors "$1") == $2))
}

# up_and_idle: sets $pid, and $idle to the descriptors that the daemon has with no client.
up_and_idle() {
	ibweave up
	pid=$(daemon_pid)
	eventually has_one_connection "$pid"
	idle=$(descriptors "$pid")
}

# That is, only the one that it listens on, beside the datagram socket that holds its addresses.
has_one_connection() {
	(($(find "/proc/$1/fd" -lname 'socket:*' | wc -l) == 2))
}

# A program on host1 that has no lease, and so needs no descriptor of the daemon's to start.
preloaded() {
	timeout 20 env IBWEAVE_FABRIC=default IBWEAVE_HOST=host1 \
		LD_PRELOAD="$(echo "$BUILD"/lib*/ibweave/libibweave.so)" "$@"
}

@test "however few descriptors the daemon has left, a new client works or gets ENFILE" {
	local free line outcomes=''
	up_and_idle
	for free in {0..9}; do
		for line in 'preloaded ibv_devinfo' 'ibweave status' 'ibweave run --explain true' \
			'ibweave sysfs host2'; do
			eventually has_descriptors "$pid" "$idle"
			leave_free "$pid" "$free"
			# shellcheck disable=SC2086
			run ${line/#ibweave/timeout 20 ibweave}
			echo "$free free: $line: $status: $output"
			# ibv_devinfo does not print the errno of a failed ibv_open_device().
			[[ $status == 0 || $output == *'Too many open files in system'* ||
				$output == 'Failed to open device' ]]
			((status != 124))
			outcomes+=$((!status))
		done
	done
	[[ $outcomes == 0000*1111 ]]
}

@test "a program that has joined gets ENFILE from a daemon with no descriptor, and goes on" {
	ibweave up --adapters 2
	on host1 verbs-daemon_fds "$(daemon_pid)"
}

@test "down stops a daemon that has no descriptor, and it cleans up" {
	up_and_idle
	on host1 ibv_devinfo
	eventually has_descriptors "$pid" "$idle"
	leave_free "$pid" 0
	ibweave down
	[[ $(ls -A "$IBWEAVE_RUNTIME_DIR") == default.lock ]]
}

# in_small_folder MOUNT_OPTIONS SCRIPT: the PID namespace ends whatever the script leaves running.
in_small_folder() {
	timeout -k 2 60 unshare -rmpf --kill-child --mount-proc bash -c \
		'mount -t tmpfs -o "mode=700,$0" none "$IBWEAVE_RUNTIME_DIR" && eval "$1"' "$@"
}

@test "a runtime folder that is too full for a fabric is named, and nothing is left in it" {
	require_namespaces
	for options in size=4k size=8k nr_inodes={1..8}; do
		run in_small_folder "$options" 'ibweave run --hosts 2 true; echo $? $(ls -A "$IBWEAVE_RUNTIME_DIR")'
		[[ ${lines[0]} == *"$IBWEAVE_RUNTIME_DIR: No space left on device"* && ${lines[-1]} == 125 ]]
	done
}

@test "a program is told when its sysfs does not fit, and gets all of it once there is room" {
	require_namespaces
	for options in size=64k nr_inodes=20; do
		run -0 in_small_folder "$options" 'ibweave up; ibweave run ibv_devinfo
			mount -o remount,size=16m,nr_inodes=10000 "$IBWEAVE_RUNTIME_DIR" &&
			ibweave run ibstat'
		[[ ${lines[0]} == 'ibweave: '*"$IBWEAVE_RUNTIME_DIR/default: No space left on device" ]]
		[[ $output == *'State: Active'* ]]
	done
}

@test "explain does not say that nothing failed when the journal did not fit" {
	require_namespaces
	run -1 in_small_folder size=4m 'ibweave up --memlock 64K; ibweave run ibv_devinfo
		cat /dev/zero >"$IBWEAVE_RUNTIME_DIR/ballast"
		ibweave run ibv_rc_pingpong -s 100000; ibweave down; ibweave explain'
	[[ ${lines[-1]} == *'too full to save them' ]]
}

@test "a low hard ulimit -f is named, and a low soft one holds only for the command" {
	run -125 bash -c 'ulimit -f 1000; ibweave run --hosts 2 true'
	[[ $output == *'16 GiB'*'ulimit -f unlimited'* && -z $(ls -A "$IBWEAVE_RUNTIME_DIR") ]]
	run -0 bash -c 'ulimit -Sf 1000; ibweave run --hosts 2 bash -c "ibv_devinfo >/dev/null && ulimit -f"'
	[[ $output == 1000 ]]
}

@test "a capture that outgrows ulimit -f says so" {
	run bash -c 'ulimit -Sf 1; ibweave capture --hosts 2 -w big.pcap ibnetdiscover'
	[[ $status != 0 && $output == *'cannot write big.pcap: File too large'* ]]
}

@test "a program with a low ulimit -f can read the adapter's clock" {
	timeout 60 ibweave run --hosts 1 verbs-file_size_limit
}
