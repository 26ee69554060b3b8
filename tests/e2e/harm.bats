#!/usr/bin/env bats
# The library never hurts the program that it is loaded into.

load common

on_two_adapters() {
	timeout -k 2 200 ibweave run --hosts 1 --adapters 2 "$@"
}

@test "signals in posts, and while the daemon is stopped" { on_two_adapters verbs-signals; }
@test "channels, however they are read, and with few descriptors" { on_two_adapters verbs-channels; }
@test "threads share queues" { on_two_adapters verbs-threads; }
@test "so they do in strict mode, while regions come and go" { on_two_adapters --strict verbs-threads 50; }

@test "ThreadSanitizer finds no race in the library, and its locks are taken in order" {
	# gcc 12's sanitizer cannot start where the kernel randomizes more bits of addresses.
	setarch -R true || skip "needs to turn off address randomization"
	TSAN_OPTIONS=halt_on_error=1 on_two_adapters \
		setarch -R env "LD_PRELOAD=$BUILD/tests/libibweave-tsan.so" verbs-threads-tsan
}

@test "mlockall, dup2, prctl, unshare and pthread_exit, for a user who is not root" {
	local as_user=() home=$IBWEAVE_RUNTIME_DIR/home
	mkdir "$home"
	cp -r "$BUILD"/{bin,lib*/} "$BUILD/tests/bin/verbs-host_program" "$home"
	if ((EUID == 0)); then
		chown -R 65534 "$IBWEAVE_RUNTIME_DIR"
		as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	fi
	cd "$home"
	timeout -k 2 200 "${as_user[@]}" bin/ibweave run --hosts 1 --adapters 2 ./verbs-host_program
}

@test "deregistering ends a write, with no /proc or a foreign one" {
	unshare -rm true || skip "needs user namespaces"
	timeout -k 2 200 unshare -rm ibweave run --hosts 1 --adapters 2 verbs-no_proc
}

@test "a dead device's queues leave no mark on the memory that they had" {
	ibweave up
	on host1 verbs-dead_device
}
