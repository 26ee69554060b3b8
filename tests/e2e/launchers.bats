#!/usr/bin/env bats
# Programs that start others: they stay on their hosts, and `run` can tell whether they used the fabric.
# shellcheck disable=SC2016 # The commands expand their own variables.

load common

setup() {
	common_setup
	set -o pipefail
	shrink_ucx_buffers
}

# A server on host1 and its client on the host $1, as one command. The rest is the program.
pair_script() {
	cat >pair.sh <<-'END'
		"${@:2}" &
		until ss -Hltn src "$(ibweave address host1)" | grep -q .; do sleep 0.02; done
		ibweave run --host "$1" "${@:2}" host1 && wait $!
	END
}

private() {
	timeout -k 2 120 ibweave run --private-ports "$@"
}

@test "every call that starts a program keeps it on its host" {
	on host2 verbs-children
}

@test "a forwarded environment does not move a process, but run and rsh do" {
	run -0 private --hosts 3 sh -c 'export -p >saved
		ibweave rsh host2 ". ./saved; hostname; ibweave run hostname; ibweave-rsh -x host3 hostname"
		ibweave run --host host3 env -i "$BUILD/bin/ibweave" run --host host2 env -i /bin/hostname'
	[[ $output == $'host2\nhost2\nhost3\nhost2' ]]
}

@test "an emptied environment still has the adapter, and gains no more than it needs" {
	run -0 on host2 env -i /usr/bin/ibv_devinfo
	[[ $output == *'port_lid:'*2* ]]
	[[ $(on host2 env -i /usr/bin/env | cut -d= -f1 | sort | xargs) == \
		'ASAN_OPTIONS IBWEAVE_FABRIC IBWEAVE_HOST IBWEAVE_MACHINE_MEMLOCK IBWEAVE_RUNTIME_DIR LD_PRELOAD' ]]
	[[ $(on host2 env ASAN_OPTIONS=detect_leaks=0 printenv ASAN_OPTIONS) == verify_asan_link_order=0:detect_leaks=0 ]]
}

@test "an empty IBWEAVE_FABRIC leaves the fabric" {
	[[ $(on host2 env IBWEAVE_FABRIC= hostname) == "$(hostname)" ]]
	[[ $(on host2 env -i IBWEAVE_FABRIC= /usr/bin/env) == IBWEAVE_FABRIC= ]]
}

@test "the library comes last in whatever LD_PRELOAD a program sets" {
	local library
	library=$(on host1 printenv LD_PRELOAD)
	for list in libm.so.6 "$library:libm.so.6" "$library  libm.so.6:"; do
		[[ $(on host1 env LD_PRELOAD="$list" printenv LD_PRELOAD) == "libm.so.6:$library" ]]
	done
}

@test "a TCP program runs over rsockets, whether it replaces LD_PRELOAD or adds to it" {
	local rsocket=(/usr/lib/*/rsocket/librspreload.so) port server prefix
	[[ -f ${rsocket[0]} ]] || skip "librspreload.so is not installed"
	ibweave up
	for prefix in '' '$LD_PRELOAD:'; do
		port=$(free_port)
		start server.log host1 sh -c "LD_PRELOAD=$prefix${rsocket[0]} exec rstream -T s -S 4096 -C 5 -p $port"
		server=$!
		eventually cm_listening
		on host2 ibweave run --require-traffic \
			sh -c "LD_PRELOAD=$prefix${rsocket[0]} exec rstream -T s -S 4096 -C 5 -p $port -s host1"
		wait "$server"
	done
}

@test "run points hydra at ibweave-rsh, unless the user has chosen" {
	[[ $(on host1 sh -c '$HYDRA_LAUNCHER_EXEC host2 hostname') == host2 ]]
	[[ $(on host1 sh -c '$I_MPI_HYDRA_BOOTSTRAP_EXEC host2 hostname') == host2 ]]
	HYDRA_LAUNCHER=slurm run -1 on host1 printenv HYDRA_LAUNCHER_EXEC
	HYDRA_BOOTSTRAP=slurm run -1 on host1 printenv HYDRA_LAUNCHER
}

@test "--require-traffic passes data between two ports, of any service" {
	pair_script
	for program in ibv_rc_pingpong ibv_uc_pingpong ibv_ud_pingpong; do
		private --hosts 2 --require-traffic bash pair.sh host2 "$program" -n 2
	done
}

@test "--require-traffic counts neither management nor loopback, and says what it saw" {
	pair_script
	run -1 private --hosts 2 --require-traffic true
	[[ $output == 'ibweave: no data crossed the fabric: no program opened an adapter' ]]
	run -1 private --hosts 2 --require-traffic sh -ec 'ibnetdiscover; saquery; ibweave rsh host2 perfquery 1'
	[[ $output == *'no data crossed the fabric: programs opened adapters, but no message reached'* ]]
	run -1 private --hosts 2 --require-traffic bash pair.sh host1 ibv_rc_pingpong -n 2
	[[ $output == *'2 iters in'*'every program that opened an adapter was on host1' ]]
	run -1 private --hosts 2 --require-traffic --json true
	holds '.kind == "no-traffic"' <<<"$output"
	run -3 private --hosts 2 --require-traffic sh -c 'exit 3'
}

@test "on a shared fabric it counts the command's own traffic, also if that only receives" {
	local port server bystander
	ibweave up
	port=$(free_port)
	mkfifo over
	start bystander.log host1 ibweave run --require-traffic sh -c 'ibv_devinfo; cat over'
	bystander=$!
	eventually grep -q mlx5_0 bystander.log
	start server.log host1 ibweave run --require-traffic ib_write_bw -F -n 5 -p "$port"
	server=$!
	eventually listening "$port"
	on host2 ib_write_bw -F -n 5 -p "$port" host1
	wait "$server"
	echo >over
	wait "$bystander" && false
	grep 'no data crossed' bystander.log
}

# Its program has a device open, and needs the fabric again once the command has ended.
ends_late() {
	private --hosts 2 "$@" bash -c 'mkfifo opened
		(
			exec 5<>/dev/infiniband/uverbs0
			echo >opened
			while kill -0 $$ 2>/dev/null; do sleep 0.01; done
			ibv_devinfo >late.log 2>&1
		) &
		read -r <opened; rm opened'
}

@test "a private fabric waits for a program that is ending" {
	ends_late
	grep PORT_ACTIVE late.log
	rm late.log
	ends_late --fail-on-error
	grep PORT_ACTIVE late.log
}

@test "but not for ever" {
	run -0 private --hosts 2 bash -c 'stdbuf -oL ibv_asyncwatch >watch.log 2>&1 3>&- &
		echo $!
		until grep -qs "async event FD" watch.log; do sleep 0.02; done'
	kill "$output" || true
	[[ -z $(ls -A "$IBWEAVE_RUNTIME_DIR") ]]
}

build_for_mpich() {
	require mpicc.mpich mpiexec.mpich
	mpicc.mpich -O1 -o exchange "$SOURCE/examples/mpi/exchange.c"
}

# exchanged HOSTS
exchanged() {
	grep -x "[0-9]* ranks on $1" mpi.log
	[[ $(grep -c ': correct$' mpi.log) == 4 ]]
}

@test "MPICH runs on four hosts, given only their names" {
	build_for_mpich
	timeout -k 2 120 ibweave run --hosts 4 --require-traffic \
		mpiexec.mpich -hosts host1,host2,host3,host4 ./exchange | tee mpi.log
	exchanged 'host1 host2 host3 host4'
}

@test "and so it does where there is only loopback" {
	build_for_mpich
	unshare -rn ip link set lo up || skip "needs a network namespace"
	timeout -k 2 120 unshare -rn sh -c 'ip link set lo up; exec "$@"' sh \
		ibweave run --hosts 4 --require-traffic \
		mpiexec.mpich -hosts host1,host2,host3,host4 ./exchange | tee mpi.log
	exchanged 'host1 host2 host3 host4'
}

@test "srun gives each task the host of its slurmd" {
	require munged slurmctld slurmd srun
	run -0 --separate-stderr private --hosts 2 "$SOURCE/examples/mpi/with-slurm" host1,host2 \
		sh -c 'srun -N 2 -l hostname; srun -N 2 -l --export=NONE /bin/hostname'
	[[ $(sort <<<"$output" | xargs) == '0: host1 0: host1 1: host2 1: host2' ]]
}

@test "system() works where there is no env(1)" {
	unshare -rm true || skip "mount namespaces cannot be made"
	ibweave up
	on host1 unshare -rm sh -c 'mount --bind /dev/null /usr/bin/env && exec /usr/bin/python3 -I -S -' <<-'END'
		import os
		del os.environ["ASAN_OPTIONS"]
		assert os.system("test $(uname -n) = host1") == 0
	END
}

@test "a library that is out of reach leaves LD_PRELOAD, and the others stay" {
	ibweave up
	cp "$(on host1 printenv LD_PRELOAD)" libibweave.so
	for others in '' libm.so.6; do
		cp libibweave.so libibweave-gone.so
		run -0 on host1 env LD_PRELOAD="$others:$PWD/libibweave-gone.so" \
			sh -c 'rm libibweave-gone.so && exec printenv LD_PRELOAD'
		[[ $output == "$others" ]]
	done
}
