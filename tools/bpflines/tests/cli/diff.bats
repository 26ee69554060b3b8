#!/usr/bin/env bats
# bpflines diff.

load common

@test "lines pair up by their text, although an edit moved them" {
	fake perf.data.old
	fake perf.data edited calls
	ok diff
	output=$(tr -s ' ' <<<"${output//classify_incoming_packet/main}")
	prints <<-'END'
		Old: 100 of 125 samples (80.00%) are in BPF code, and 110 (88.00%) with what it calls.
		New: 105 of 337 samples (31.16%) are in BPF code, and 315 (93.47%) with what it calls.
		Shares are totals, which include calls.

		 Change Old Samples New Samples Program Function Line Source
		+63.49% 0.00% 0 63.49% 200 main main demo.bpf.c:25 return hash & 1;
		-49.88% 79.09% 87 29.21% 92 main main demo.bpf.c:24 hash = mix(length);
		-33.91% 54.55% 60 20.63% 65 main mix demo.bpf.c:14 hash = hash * 31 + i;
		-11.83% 18.18% 20 6.35% 20 main main parse.h:7 return skb->len - 14;
		 -1.82% 1.82% 2 - - main mix demo.bpf.c:10 static int mix(int length)
		 -1.77% 2.73% 3 0.95% 3 main main demo.bpf.c:0 (code that the compiler added)
		 +0.63% - - 0.63% 2 main mix demo.bpf.c:12 static int mix(long length)
	END
	ok diff --json --by function
	gives '.[] | "\(.function) \(.old.line) \(.new.line) \(.old.total) \(.new.total)"' <<-END
		mix 10 12 62 67
		classify_incoming_packet 20 22 110 315
	END
}

@test "lines that read the same pair in order, unless their number changed" {
	fake old twins
	fake new twins edited calls
	pairs='map(select(.text == "hash = mix(length);") | "\(.old.line)>\(.new.line)") | sort | join(" ")'
	ok diff --json old new
	gives "$pairs" <<<'22>24 23>25'
	fake old
	ok diff --json old new
	gives "$pairs" <<<'22>null null>24 null>25'
}

@test "where one recording lacks call chains, both are counted without them" {
	fake old no-callchains
	fake new
	ok diff --json old new
	gives 'map(.change, .old.samples - .new.samples) | unique | @csv' <<<0
	says "old: the recording has no call chains"
}
