#!/usr/bin/env bats
# run, up, down, status and address.
# shellcheck disable=SC2016 # The shells that `run` starts expand these.
load common

is_down() {
	! ibweave status --fabric "$1" &>/dev/null
}

@test "run adds nothing to the output, and returns the command's status" {
	run -7 ibweave run sh -c 'echo out; exit 7'
	[[ $output == out ]]
	run -7 ibweave run --hosts 3 sh -c 'cat; exit 7' <<<in
	[[ $output == in ]]
	run -143 ibweave run --hosts 2 sh -c 'kill $$'
}

@test "run's own failures use 125, 126 and 127" {
	touch not-a-program
	run -127 ibweave run no-such-program
	run -126 ibweave run --hosts 2 ./not-a-program
	run -125 ibweave run
	run -125 ibweave run --host host9 true
	[[ $output == *"no host 'host9'"*host1*host2* ]]
	run -125 ibweave run --hosts many true
	[[ $output == *--hosts*many* ]]
	run -125 ibweave run --fat-tree 4,17 true
	[[ $output == *'from 1 to 8,'* ]]
	run -125 ibweave run --memlock 1.5G true
	[[ $output == *"64K"*"not '1.5G'"* ]]
	run -125 ibweave run --fabric absent true
	[[ $output == *"'absent' is not up"* ]]
	run -125 ibweave run --fabric ../escape true
}

@test "--help works after a subcommand's own words, and stays a command's own" {
	local line
	for line in 'fault add --help' 'topology check -h' 'link down host1 --help' 'help fault'; do
		# shellcheck disable=SC2086
		run -0 ibweave $line
		[[ $output == 'usage: ibweave '[a-z]* ]]
	done
	[[ $(ibweave run sh -c 'echo $0' --help) == --help ]]
	run -2 ibweave status --typo
	[[ ${lines[0]} == 'ibweave: '*--typo* && ${lines[-1]} == 'See `ibweave status --help`.' ]]
}

@test "run passes signals on" {
	local shape
	for shape in '' '--hosts 2'; do
		rm -f ready
		# shellcheck disable=SC2086
		ibweave run $shape sh -c 'trap "exit 42" TERM; touch ready; while :; do sleep 0.05; done' 3>&- &
		eventually test -e ready
		kill $!
		status=0
		wait $! || status=$?
		((status == 42))
	done
}

@test "a nested run acts on the same fabric, and stays on the current host" {
	run -0 ibweave run --hosts 4 --host host2 sh -c \
		'ibweave run --host host3 ibweave run sh -c "echo \$IBWEAVE_HOST; cat /sys/class/infiniband/*/ports/1/lid"'
	[[ $output == $'host3\n0x3' ]]
}

@test "the default fabric starts with its first user and stops with its last" {
	mkfifo hold
	is_down default
	ibweave run sh -c 'cat hold >/dev/null 2>&1 3>&- &'
	ibweave status
	: >hold
	eventually is_down default
	eventually test ! -e "$IBWEAVE_RUNTIME_DIR/default"
}

@test "a private fabric leaves no process and no file" {
	local pid
	pid=$(ibweave run --hosts 2 sh -c 'ibv_devinfo >/dev/null; ibweave status --json | jq .pid')
	[[ ! -e /proc/$pid && -z $(ls -A "$IBWEAVE_RUNTIME_DIR") ]]
}

@test "a private fabric stops even if run is killed" {
	ibweave run --hosts 2 sh -c 'echo $IBWEAVE_FABRIC >name.new; mv name.new name; exec sleep 600' 3>&- &
	eventually test -e name
	ibweave status --fabric "$(cat name)"
	kill -9 $!
	eventually is_down "$(cat name)"
}

@test "up, status, address and down" {
	ibweave up --fabric lab --hosts 3 --adapters 2
	run -1 ibweave up --fabric lab --hosts 4
	[[ $output == *"already up"* ]]

	run -0 ibweave status --fabric lab --json
	holds '(.hosts | length) == 3 and (.links | length) == 6 and
		([.hosts[].adapters[].ports[].state] | unique) == ["Active"]' <<<"$output"
	[[ $(ibweave address --fabric lab host3) == "$(jq -r '.hosts[2].address' <<<"$output")" ]]
	[[ $(IBWEAVE_FABRIC=lab ibweave run getent hosts host3) == "$(ibweave address --fabric lab host3) "* ]]
	run -1 ibweave address --fabric lab host4

	ibweave down --fabric lab
	run -1 ibweave status --fabric lab
	run -1 ibweave down --fabric lab
}

@test "output that cannot be written is a failure, with a message" {
	local line
	ibweave up --hosts 100
	for line in 'console <<<Help' 'status --json' 'top -d 0.01' graph 'address host1'; do
		run -1 bash -c "ibweave $line >/dev/full"
		[[ $output == 'ibweave: cannot write to standard output' ]]
	done
}

server_is_listed() {
	status_holds '.processes[0] | .name == "ibv_rc_pingpong" and
		.host == "host2" and .qps[0].state == "INIT" and .cqs[0].size > 500'
}

@test "status lists processes with their QPs and CQs" {
	start server.log host2 ibv_rc_pingpong -p "$(free_port)"
	eventually server_is_listed
	run -0 ibweave status
	[[ $output == *"host2 pid"*ibv_rc_pingpong*"RC, INIT"* ]]
}

@test "sysfs shows a ConnectX behind a PCI bridge" {
	run -0 ibweave run --adapters 2 sh -c 'cd /sys/class/infiniband && echo * &&
		cat mlx5_1/device/vendor mlx5_1/device/../class && basename "$(readlink mlx5_1/device/driver)" &&
		test -c /dev/infiniband/uverbs1 && realpath /sys/class/infiniband/mlx5_1'
	[[ $output == $'mlx5_0 mlx5_1\n0x15b3\n0x060400\nmlx5_core\n/sys/devices/pci'*/infiniband/mlx5_1 ]]
}

@test "a program that a preload cannot reach gets a warning" {
	echo 'int main(void) { return 0; }' | cc -x c -static -o static -
	run -0 ibweave run ./static
	[[ $output == *warning*"statically linked"* ]]

	printf '\177ELF\1\1\1%060d' 0 >narrow
	chmod +x narrow
	run -127 ibweave run ./narrow
	[[ $output == *warning*32-bit* ]]

	((EUID == 0)) || skip "only root can make a program setuid to someone else"
	install -m 4755 -o 65534 /bin/true setuid
	run -0 ibweave run ./setuid
	[[ $output == *warning*setuid* ]]
}

@test "twenty simultaneous runs agree on one default fabric" {
	local i pids=()
	for i in {1..20}; do
		timeout 120 ibweave run sh -c 'ibweave status --json | jq .pid >"$0.new"; mv "$0.new" "$0.pid"
			until [ -e go ]; do sleep 0.1; done' "$i" 3>&- &
		pids+=($!)
	done
	for i in {1..20}; do eventually test -e "$i.pid"; done
	touch go
	for i in "${pids[@]}"; do wait "$i"; done
	[[ $(sort -u ./*.pid | wc -l) == 1 ]]
}

@test "twenty fabrics run side by side, each with addresses of its own" {
	local i
	for i in {1..20}; do
		ibweave up --fabric "f$i"
		ibweave address --fabric "f$i" host1 >>addresses
	done
	ibweave run --fabric f20 ibv_devinfo
	[[ $(sort -u addresses | wc -l) == 20 ]]
}

@test "a runtime folder that others can enter is refused" {
	chmod 755 "$IBWEAVE_RUNTIME_DIR"
	run -125 ibweave run true
	[[ $output == *"mode 0700"* ]]
}

@test "another user can neither join, read nor stop a fabric" {
	local stranger=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	((EUID == 0)) || skip "needs root to be two users"
	"${stranger[@]}" test -x "$BUILD/bin/ibweave" || skip "another user cannot reach the build"
	ibweave up
	run -125 "${stranger[@]}" ibweave run true
	run -1 "${stranger[@]}" ibweave status
	run -1 "${stranger[@]}" ibweave down
	run ! "${stranger[@]}" ls "$IBWEAVE_RUNTIME_DIR/default"
	ibweave status
}

@test "a program and a daemon of different versions refuse each other, and down still works" {
	local version
	version=$(ibweave --version | cut -d' ' -f2)
	sed "s/${version//./\\.}/9${version:1}/" "$BUILD/bin/ibweave" >other
	chmod +x other
	./other up

	run -125 ibweave run true
	[[ $output == *"version $version"*"runs 9${version:1}"* ]]
	run env IBWEAVE_FABRIC=default IBWEAVE_HOST=host1 LD_PRELOAD="$(echo "$BUILD"/lib*/ibweave/libibweave.so)" ibv_devinfo
	[[ $status != 0 && $output == *"runs 9${version:1}"* ]]
	ibweave down
}

@test "the preload library needs only libc, and exports only what it interposes" {
	local library libc
	library=$(echo "$BUILD"/lib*/ibweave/libibweave.so)
	[[ $(readelf -d "$library" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' | grep -v '^ld-linux') == libc.so.6 ]]

	libc=$(ldd "$library" | awk '/libc\.so/ { print $3 }')
	names() {
		readelf -W --dyn-syms "$1" | awk '$6 == "DEFAULT" && $7 != "UND" { sub(/@.*/, "", $8); print $8 }' | sort -u
	}
	[[ $(comm -23 <(names "$library") <(names "$libc") | xargs) == 'ibv_create_ah ibv_create_cq ibv_create_qp ibv_create_srq mlx5dv_create_qp ucp_worker_progress' ]]
}

@test "a program that uses no RDMA gets no thread and no descriptor but the lease" {
	sh -c 'ls /proc/$$/task | wc -l; ls /proc/$$/fd' >outside
	ibweave run sh -c 'ls /proc/$$/task | wc -l; ls /proc/$$/fd' >inside
	[[ $(diff outside inside | grep '^[<>]') == '> 200' ]]
}
