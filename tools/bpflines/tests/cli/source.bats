#!/usr/bin/env bats
# --source, --object and --asm. kernel.bats has inlined calls in a real program.
# shellcheck disable=SC2154 # bats sets stderr.

load common

# numbered FILE WORD: 30 lines that read "WORD 1" and so on.
numbered() {
	mkdir -p "$(dirname "$1")"
	seq -f "$2 %g" 30 >"$1"
}

@test "lines without text are noted, with the remedy, wherever text is shown" {
	fake perf.data no-text
	for command in report annotate 'annotate --asm' 'list --lines' flamegraph 'diff perf.data'; do
		# shellcheck disable=SC2086
		ok $command perf.data
		says "line numbers but no text" --source
	done
	ok addr2line perf.data mix
	says "no text for lines of /src/demo.bpf.c" --source
	ok folded
	[[ -z $stderr ]]
	ok report --by function
	[[ -z $stderr ]]
}

@test "--source finds a file by the longest end of its path, in any folder" {
	fake perf.data no-text
	numbered one/demo.bpf.c wrong
	numbered two/src/demo.bpf.c demo
	ok report --json --source one --source two
	gives '.[0].text' <<<'demo 12'
	says "/src/parse.h" "no such file"
	numbered one/parse.h parse
	ok report --json --source one --source two
	gives '.[1].text' <<<'parse 5'
	[[ -z $stderr ]]
	ok addr2line --source two perf.data mix
	[[ $output == *$'\tdemo 10' ]]
	exits 1 report --source one/parse.h
	says "takes a folder"
}

@test "--source counts lines as the compiler does, and leaves BTF's own text alone" {
	fake perf.data no-text
	for end in '\r\n' '\r'; do
		{ printf '\xef\xbb\xbf' && printf "line %d$end" {1..12}; } >demo.bpf.c
		ok report --json --source .
		gives '.[0].text' <<<'line 12'
		says "demo.bpf.c is not the version that was compiled"
	done
	fake perf.data
	ok report --json --source .
	gives '.[0].text' <<<'hash = hash * 31 + i;'
}

@test "an object that cannot serve gets the cause" {
	fake perf.data
	clang -O2 -g -target bpf -c "$DATA/nest.bpf.c" -o whole.o
	ok report --object whole.o
	says "whole.o: none of its functions"
	exits 1 report --object perf.data
	says "not a BPF object"
	clang -O2 -target bpf -c "$DATA/nest.bpf.c" -o plain.o
	exits 1 report --object plain.o
	says "without -g"
	bpftool=$(PATH=$PATH:/usr/sbin command -v bpftool)
	"$bpftool" gen object linked.o whole.o
	exits 1 report --object linked.o
	says "drop DWARF"
	read -r offset size < <(readelf -SW whole.o | sed -n 's/.* .debug_str  *PROGBITS *[^ ]* //p' | cut -d ' ' -f 1,2)
	cp whole.o endless.o
	printf x | dd of=endless.o bs=1 seek=$((0x$offset + 0x$size - 1)) conv=notrunc status=none
	exits 1 report --object endless.o
	says ".debug_str offset" "does not end"
	head -c 1000 whole.o >short.o
	exits 1 report --object short.o
	says truncated
}

@test "--asm puts each instruction under its line, with its samples and what it calls" {
	# push, mov, a jump, 2 nops; then a call of the entry function, 3 nops, and a call of a helper
	fake perf.data calls code=554889e5eb029090e8f3070000909090e8ebfaffc0
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000300 t helper' >kallsyms
	ok annotate --asm --kallsyms kallsyms
	output=$(grep -A 13 ^mix <<<"$output")
	prints <<-'END'
		mix in classify_incoming_packet (tag aaaaaaaaaaaaaaaa): 67 samples

		  Total  Samples    Self Samples  Offset
		                                          demo.bpf.c:10  static int mix(int length)
		  2.99%        2   2.99%       2       0      pushq   %rbp
		                                       1      movq    %rsp, %rbp
		                                       4      jmp     mix+0x8
		                                       6      nop
		                                       7      nop
		                                          demo.bpf.c:12  hash = hash * 31 + i;
		                                       8      callq   classify_incoming_packet+0x0
		                                       d      nop
		                                       e      nop
		                                       f      nop
	END
	ok annotate --asm --kallsyms kallsyms
	[[ $output == *' 97.01%       65  97.01%      65      10      callq   0xffffffff81000300 <helper>'* ]]
	[[ $output == *' 63.49%      200                      37      nop'* ]]
}

@test "--asm reads the recorded machine's code, with or without lines" {
	while read -r arch code expected; do
		fake perf.data no-btf "arch=$arch" "code=$code"
		ok annotate --asm
		[[ $output == *" 0      $expected"* ]]
	done <<-END
		x86_64 06 .byte   0x06
		aarch64 02000014 b       bpf_prog_cccccccccccccccc+0x8
		ppc64le 2000804e blr
		s390x 07fe br      %r14
	END
	fake perf.data arch=riscv64
	exits 1 annotate --asm
	says "not of 'riscv64'"
	ok annotate --asm --arch x86_64 "$DATA/version-1.snapshot"
	[[ $output == *'sieve.h:4'*'imul'* && -z $stderr ]]
	fake perf.data pipe
	ok annotate --asm
	says "machine code the file lacks"
}
