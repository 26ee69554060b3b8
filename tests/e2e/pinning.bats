#!/usr/bin/env bats
# Keys keep their pages, and programs notice nothing else of it.

load common

with_fabric() {
	timeout -k 2 300 "${WRAPPER[@]}" ibweave run --hosts 1 --adapters 2 "$@"
}

pins_alone_and_among_threads() {
	with_fabric verbs-pinning
	with_fabric verbs-pinning threaded
}

# The daemon holds a program's other threads with ptrace.
require_ptrace() {
	verbs-pinning_limits can-trace || skip "ptrace is forbidden here"
}

@test "a key keeps its pages, and the memory stays the program's own" {
	with_fabric verbs-pinning
}

@test "the same among threads, which lose no store and no call" {
	require_ptrace
	with_fabric verbs-pinning threaded
	with_fabric verbs-pinning_threads
}

@test "what pinning costs, and what it leaves alone" {
	require_ptrace
	with_fabric verbs-pinning_limits
}

@test "with jemalloc, whose calloc counts on discarded pages being zeros" {
	require_ptrace
	ldconfig -p | grep -q libjemalloc.so.2 || skip "jemalloc is not installed"
	export LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0
	pins_alone_and_among_threads
	MALLOC_CONF+=,background_thread:true with_fabric verbs-pinning_threads 'child_*'
}

@test "under a seccomp filter like Docker's, as an unprivileged user" {
	require_ptrace
	WRAPPER=(verbs-confined docker)
	if ((EUID == 0)); then
		mkdir -p "$IBWEAVE_RUNTIME_DIR"/copy/{bin,lib}
		cp "$BUILD"/bin/ibweave "$BUILD"/tests/bin/verbs-{confined,pinning} "$IBWEAVE_RUNTIME_DIR/copy/bin"
		cp -r "$BUILD"/lib/* "$IBWEAVE_RUNTIME_DIR/copy/lib"
		chown -R nobody "$IBWEAVE_RUNTIME_DIR"
		cd "$IBWEAVE_RUNTIME_DIR"
		WRAPPER=(setpriv --reuid nobody --regid nogroup --clear-groups
			env "PATH=$PWD/copy/bin:$PATH" "${WRAPPER[@]}")
	fi
	pins_alone_and_among_threads
}

@test "on a kernel that lists mappings only as text" {
	require_ptrace
	WRAPPER=(verbs-confined old-kernel)
	pins_alone_and_among_threads
	timeout -k 2 120 "${WRAPPER[@]}" ibweave run --strict --adapters 2 verbs-strict
}

@test "with a libc that has no restartable sequences, the kernel copies the pinned pages" {
	export GLIBC_TUNABLES=glibc.pthread.rseq=0
	with_fabric verbs-pinning
	with_fabric verbs-transfer
}

@test "where threads cannot be held, their memory is reached by address" {
	WRAPPER=(verbs-confined no-ptrace)
	with_fabric verbs-pinning_threads 'running_*'
	run -1 with_fabric verbs-pinning_limits can-hold
}

# reallocate [ARGUMENT]: the example on two hosts, with $MCA.
reallocate() {
	on host1 mpirun --allow-run-as-root --oversubscribe --bind-to none --host host1,host2 \
		"${MCA[@]}" "$BUILD/examples/mpi-reallocate" "$@"
}

check_cache() {
	require mpirun
	[[ -x $BUILD/examples/mpi-reallocate ]] || skip "Open MPI's headers are not installed"
	require_ptrace
	set -o pipefail
	ibweave up --hosts 2
	reallocate | grep "0 of 24 messages were wrong"
	reallocate behind | grep "the $1 bytes arrived"
}

@test "UCX's registration cache stays true, and sends old bytes once it is stale" {
	shrink_ucx_buffers
	MCA=(--mca pml ucx --mca btl self --mca osc ^ucx)
	UCX_TLS=rc_x,self check_cache old
}

@test "so does Open MPI's own" {
	MCA=(--mca pml ob1 --mca btl 'self,openib' --mca osc ^ucx --mca btl_openib_allow_ib true
		--mca mpi_leave_pinned 1)
	check_cache old
}

@test "so does libfabric's" {
	MCA=(--mca pml cm --mca mtl ofi --mca btl self --mca osc ^ucx
		--mca mtl_ofi_provider_include 'verbs;ofi_rxm')
	FI_MR_CACHE_MONITOR=memhooks check_cache old
}

@test "libfabric's cache also works with userfaultfd, which sees every change" {
	require_slow
	MCA=(--mca pml cm --mca mtl ofi --mca btl self --mca osc ^ucx
		--mca mtl_ofi_provider_include 'verbs;ofi_rxm')
	FI_MR_CACHE_MONITOR=userfaultfd check_cache new
}
