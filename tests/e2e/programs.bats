#!/usr/bin/env bats
# Programs as people build and run them: sanitizers, debuggers, loaders and other languages.

load common

PROGRAMS=$SOURCE/tests/programs

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	cc -g -fPIC -c "$PROGRAMS"/{transfer,habits}.c
	cc -o habits habits.o transfer.o -libverbs -pthread
	cc -shared -o libtransfer.so transfer.o -libverbs
	# shellcheck disable=SC2016 # $ORIGIN is the loader's.
	cc -o loader "$PROGRAMS/loader.c" -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN'
}

setup() {
	common_setup
	PATH=$BATS_FILE_TMPDIR:$PATH
}

# transfers COUNT COMMAND...: the command prints that many lines of success, and nothing else.
transfers() {
	run -0 on host1 "${@:2}"
	[[ $output == "$(yes transferred | head -n "$1")" ]]
}

# sanitized COMPILER SANITIZER
sanitized() {
	echo 'int main(void) { return 0; }' >empty.c
	{ "$1" "-fsanitize=$2" -o empty empty.c && ./empty; } 2>/dev/null ||
		skip "$1's $2 sanitizer does not work here"
	"$1" -g "-fsanitize=$2" -o sanitized "$PROGRAMS"/{transfer,habits}.c -libverbs -pthread
}

check_address_sanitizer() {
	sanitized "$1" address,undefined
	transfers 5 ./sanitized threads
	ASAN_OPTIONS=detect_leaks=0 transfers 4 ./sanitized fork
	run ! on host1 ./sanitized overflow
	[[ $output == *heap-buffer-overflow*overflows* ]]
}

check_thread_sanitizer() {
	sanitized "$1" thread
	transfers 5 ./sanitized threads
	run ! on host1 ./sanitized race
	[[ $output == *"data race"*count* && $output == *"reported 1 warnings"* ]]
}

@test "a program forks, and the children use the adapter too" {
	transfers 4 habits fork
}

@test "after ibv_fork_init, a child without the regions' pages still reaches exec" {
	RDMAV_FORK_SAFE=1 transfers 1 habits exec
}

@test "a program calls system and popen" {
	transfers 1 habits system
}

@test "a program closes all its descriptors, or becomes a daemon" {
	transfers 2 habits close
	ibweave up
	transfers 2 habits detach
}

@test "gcc's AddressSanitizer finds the program's faults and no others" {
	check_address_sanitizer gcc
}

@test "clang's AddressSanitizer finds the program's faults and no others" {
	check_address_sanitizer clang
}

@test "gcc's ThreadSanitizer finds the program's races and no others" {
	check_thread_sanitizer gcc
}

@test "clang's ThreadSanitizer finds the program's races and no others" {
	check_thread_sanitizer clang
}

@test "the user's sanitizer options win" {
	run -0 env ASAN_OPTIONS=verify_asan_link_order=1:detect_leaks=0 ibweave run printenv ASAN_OPTIONS
	[[ $output == *verify_asan_link_order=1:detect_leaks=0 ]]
}

@test "valgrind finds the program's faults and no others" {
	require valgrind
	transfers 1 valgrind -q --error-exitcode=9 --leak-check=full \
		--{show,errors-for}-leak-kinds=definite habits
	run -9 on host1 valgrind -q --error-exitcode=9 habits overflow
	[[ $output == *"Invalid write"*overflows* ]]
}

@test "gdb stops and resumes a program" {
	require gdb
	run -0 on host1 gdb -q -nx -batch -ex 'break await_completion' -ex run -ex 'info threads' \
		-ex delete -ex continue habits
	[[ $output != *"ptrace: Operation not permitted"* ]] || skip "ptrace is forbidden here"
	[[ $output == *'"ibweave"'*transferred*"exited normally"* ]]
}

@test "jemalloc can be the allocator" {
	ldconfig -p | grep -q libjemalloc.so.2 || skip "jemalloc is not installed"
	LD_PRELOAD=libjemalloc.so.2 transfers 5 habits threads
	LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=dirty_decay_ms:0 transfers 4 habits fork
}

@test "dlopen loads libibverbs, and still searches the caller's run path" {
	transfers 1 loader plain libtransfer.so
	transfers 1 loader deep libibverbs.so.1 libtransfer.so
}

@test "a plugin that RTLD_DEEPBIND hides the adapter from is told why, and the remedy works" {
	[[ ! -d /sys/class/infiniband_verbs ]] || skip "this machine has an adapter of its own"
	run -1 on host1 loader deep libtransfer.so
	[[ $output == *"libtransfer.so was loaded with RTLD_DEEPBIND"*LD_PRELOAD=libibverbs.so.1 ]]
	LD_PRELOAD=libibverbs.so.1 transfers 1 loader deep libtransfer.so
}

@test "Python loads it, and starts processes meanwhile" {
	transfers 2 /usr/bin/python3 -I -S -c '
import ctypes, subprocess, sys
library = ctypes.CDLL(sys.argv[1])
library.transfer_open.restype = ctypes.c_void_p
transfer = ctypes.c_void_p(library.transfer_open())
subprocess.run("habits", check=True)
library.transfer_run(transfer)
library.transfer_once()' "$BATS_FILE_TMPDIR/libtransfer.so"
}

@test "Rust links it, and resolves hosts" {
	rustc --version >/dev/null || skip "Rust is not installed"
	cat >main.rs <<-'END'
		use std::net::ToSocketAddrs;
		extern "C" { fn transfer_once(); }
		fn main() {
		    ("host2", 1).to_socket_addrs().unwrap();
		    std::thread::spawn(|| unsafe { transfer_once() }).join().unwrap();
		}
	END
	rustc main.rs -C "link-args=$BATS_FILE_TMPDIR/transfer.o -libverbs -lc"
	transfers 1 ./main
}

@test "Go calls it through cgo, and resolves hosts" {
	require_slow
	require go
	cp "$PROGRAMS"/transfer.[ch] .
	cat >main.go <<-'END'
		package main
		// #cgo LDFLAGS: -libverbs
		// #include "transfer.h"
		import "C"
		import ("net"; "os/exec")
		func main() {
		    done := make(chan bool)
		    for i := 0; i < 4; i++ { go func() { C.transfer_once(); done <- true }() }
		    for i := 0; i < 4; i++ { <-done }
		    if _, err := net.LookupHost("host2"); err != nil { panic(err) }
		    if err := exec.Command("ibv_devinfo").Run(); err != nil { panic(err) }
		    C.transfer_once()
		}
	END
	echo 'module example' >go.mod
	GOCACHE=$PWD/cache GOFLAGS=-buildvcs=false go build -o main
	transfers 5 ./main
}
