#!/usr/bin/env bats
# When lines are missing, it says why and what to do.
# shellcheck disable=SC2154 # bats sets stderr.

load common

# by_function WORD...: such a recording still gives its counts by function.
by_function() {
	fake perf.data "$@"
	ok report --json perf.data
	gives '.[] | "\(.file) \(.line) \(.samples) \(.total)"' <<<$'- 0 62 62\n- 0 38 110'
}

@test "no BTF" {
	by_function no-btf
	says "no lines for 110 samples" "no BTF" "clang -g"
}

@test "a generated program, as bpftrace's are, is not sent to clang" {
	for words in 'kprobe no-btf' 'kprobe no-lines' no-lines; do
		# shellcheck disable=SC2086
		by_function $words
		says bpftrace "annotate --asm"
		[[ $stderr != *clang* ]]
	done
}

@test "pipe mode, which a snapshot makes up for" {
	by_function pipe
	gives '.[0].program' <<<bpf_prog_cccccccccccccccc_mix
	says "pipe mode" --snapshot
	fake programs snapshot
	ok report --json --snapshot programs perf.data
	gives '.[0] | "\(.line) \(.samples)"' <<<'12 60'
}

@test "addresses hidden for lack of privilege" {
	by_function hidden
	says "offset " "lack of privilege" "as root"
}

@test "a program that perf did not store" {
	by_function no-block
	says "unloaded too soon" --snapshot
}

@test "a recording that perf did not finish" {
	by_function unfinished
	says "warning: perf.data: offset 40" truncated
}

@test "no sample in BPF code" {
	fake perf.data idle
	ok report --json perf.data
	gives length <<<0
	says "no sample is in BPF code" "under load"
	fake perf.data user-only
	ok annotate perf.data
	says "only user space was sampled" "as root"
}

@test "where there is no program, none is called idle" {
	fake perf.data idle no-block dispatcher
	fake programs snapshot
	ok report perf.data
	says "names no BPF program"
	ok report --snapshot programs perf.data
	says "names no BPF program"
}

@test "programs that the recording never names come from a snapshot, with a caution" {
	fake perf.data unnamed
	ok report perf.data
	says "names no BPF program" "lack of privilege"
	fake programs snapshot
	ok report --json --snapshot programs perf.data
	gives '.[].line' <<<12
	says "same boot"
}

@test "a file that is not a recording" {
	fake programs snapshot
	exits 1 report programs
	says "not samples"
	exits 1 report - < <(yes)
	says "standard input: offset 0" "neither a perf.data"
	exits 1 report /dev/null
	says "empty"
	exits 1 report missing
	says "missing: No such file"
}
