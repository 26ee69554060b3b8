#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets stderr.

load common

MAIN=bpf_prog_aaaaaaaaaaaaaaaa_classify_incoming_packet

places() {
	diff - <(cut -f 2 <<<"$output")
}

@test "an address, a symbol under either tag, or a function's name" {
	fake programs snapshot
	ok addr2line programs 0xffffffffc0000810
	prints <<<$'bpf_prog_cccccccccccccccc_mix+0x10\t/src/demo.bpf.c:12\thash = hash * 31 + i;'
	ok addr2line programs FFFFFFFFC0001010 '[<ffffffffc0001060>]' "$MAIN+0x20/0x61" \
		"${MAIN//aaaa/bbbb}+0x30" mix+8 mix
	places <<-END
		/src/parse.h:5
		/src/demo.bpf.c:22
		/src/demo.bpf.c:22
		/src/demo.bpf.c:23
		/src/demo.bpf.c:12
		/src/demo.bpf.c:10
	END
}

@test "a pasted trace gives its BPF frames, and with --callers the lines of the calls" {
	fake programs snapshot
	printf '%s\r\n' '$ dmesg' '[  12.5] RIP: 0010:bpf_prog_cccccccccccccccc_mix+0x8/0x2a' '' \
		'[  12.5] Call Trace:' '[  12.5]  <TASK>' "[  12.5]  ? $MAIN+0x30/0x61" \
		'[  12.5]  bpf_prog_test_run_skb+0x3a1/0x6f0' >trace
	ok addr2line --callers programs <trace
	places <<<$'/src/demo.bpf.c:12\n/src/demo.bpf.c:22'
	ok addr2line programs <trace
	places <<<$'/src/demo.bpf.c:12\n/src/demo.bpf.c:23'
	says "the call is at /src/demo.bpf.c:22"
}

@test "a trace's bare addresses count, whatever ends its lines" {
	fake programs snapshot
	printf '%s\r' '[ 1.5] RIP: 0010:0xffffffffc0000808' '[ 1.5]  ? 0xffffffffc0001030' \
		'[ 1.5] RIP: 0033:0x7f0123456789' >trace
	ok addr2line --callers programs <trace
	places <<<$'/src/demo.bpf.c:12\n/src/demo.bpf.c:22'
}

@test "a byte order mark or a terminal's colours hide no frame" {
	fake programs snapshot
	printf '%b\n' '\xef\xbb\xbfffffffffc0000808' '\e[32m[ 1.5]\e[0m ? 0xffffffffc0001030\e[m\e[K' \
		"\e[1;31m$MAIN+0x10/0x61\e[0m" '\e[' >trace
	ok addr2line programs <trace
	places <<<$'/src/demo.bpf.c:12\n/src/demo.bpf.c:23\n/src/parse.h:5'
}

@test "a trace that cannot be read gets the cause" {
	fake programs snapshot
	exits 1 addr2line programs <.
	says "standard input: Is a directory"
}

@test "an address that was reused gives each tenant" {
	fake perf.data successor
	ok addr2line perf.data ffffffffc0000810
	places <<<$'/src/demo.bpf.c:12\n/src/demo.bpf.c:112'
	says "several programs"
}

@test "what has no line fails, and the rest is still answered" {
	fake perf.data
	exits 1 addr2line perf.data ffffffffc000082a mix+0x2a mix+0/0x2b mix+1
	places <<<$'??:0\n??:0\n??:0\n/src/demo.bpf.c:10'
	exits 1 addr2line perf.data 0x1ffffffffc0000810
	says "neither an address"
	fake perf.data pipe
	exits 1 addr2line perf.data ffffffffc0000810
	says "pipe mode"
}
