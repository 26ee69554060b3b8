#!/usr/bin/env bats
# A real program in the running kernel. These tests alone need privilege, and skip without it.
# shellcheck disable=SC2154 # bats sets stderr.
# shellcheck disable=SC2016 # $PIN is for the shell that with-program starts.

load common

PATH=$PATH:/usr/sbin

# loaded SCRIPT [OBJECT]: runs it while the object, or sieve.bpf.c, is loaded.
loaded() {
	"$BATS_TEST_DIRNAME/with-program" "${2:-$BATS_FILE_TMPDIR/sieve.o}" bash -ec "$1"
}

# nest OBJECT [OPTION...]: compiles nest.bpf.c.
nest() {
	clang -O2 -g -target bpf "${@:2}" -c "$DATA/nest.bpf.c" -o "$1"
}

# chains OPTION...: the lines of the inlined calls around each division in the snapshot "programs".
chains() {
	ok list --json --lines programs
	jq -r '.[].lines[] | select(.line == 4 and .column == 34) | .address' <<<"$output" >addresses
	ok addr2line "$@" programs <addresses
	output=$(awk -F '\t' '{ sub(".*/", "", $2); printf "%s%s", ($1 ~ /^ / ? " < " : NR > 1 ? "\n" : ""), $2 }' <<<"$output")
}

need_perf() {
	perf record --all-cpus --event cpu-clock --no-buildid --no-bpf-event --output probe true \
		>probe.log 2>&1 ||
		skip "perf is not installed, or may not record here"
	head -c 64 /dev/zero >packet
}

setup_file() {
	local tool
	for tool in clang bpftool; do
		command -v "$tool" >/dev/null || { export WHY_NOT="$tool is not installed" && return; }
	done
	(cd "$DATA" && clang -O2 -g -target bpf -c sieve.bpf.c -o "$BATS_FILE_TMPDIR/sieve.o")
	if ! run_log=$(loaded 'bpftool --json prog show pinned "$PIN"' 2>&1); then
		export WHY_NOT="BPF is not allowed here: ${run_log##*$'\n'}"
	elif [[ $(jq .jited <<<"$run_log") != true ]]; then
		export WHY_NOT="this kernel does not compile BPF to machine code"
	elif ! grep -qv -m 1 '^0* ' /proc/kallsyms; then
		export WHY_NOT="this kernel hides its addresses"
	fi
}

setup() {
	[[ -z ${WHY_NOT:-} ]] || skip "$WHY_NOT"
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a snapshot agrees with bpftool prog dump xlated linum" {
	loaded 'bpftool --json prog dump xlated pinned "$PIN" linum >dump
		"$BPFLINES" snapshot --pinned "$PIN" -o programs'
	# Opcode 18, the load of 64 bits, counts as two instructions.
	jq -r 'foreach .[] as $insn ({next: 0};
		{at: .next, next: (.next + if $insn.disasm | startswith("(18)") then 2 else 1 end)};
		select($insn.file) | "\(.at) \($insn | "\(.file):\(.line_num):\(.line_col // 0) \(.src)")")' \
		dump >expected
	grep -q 'sieve.h:4:' expected
	ok list --json --lines programs
	gives '.[].lines[] | "\(.insn) \(.file):\(.line):\(.column) \(.text)"' <expected
}

@test "--id, --all and list find the program, where kallsyms has it" {
	loaded 'id=$(bpftool --json prog show pinned "$PIN" | jq .id)
		"$BPFLINES" list --json --program "$id" >listed
		"$BPFLINES" snapshot --id "$id" -o one
		"$BPFLINES" snapshot --all -o all
		grep _digest /proc/kallsyms >symbols || true'
	for snapshot in one all; do
		ok list --json --program "$(jq '.[0].id' listed)" "$snapshot"
		prints <listed
	done
	gives '.[] | "\(.program) \(.type) \(.functions)"' <<<'sieve socket_filter 2'
	if grep -q bpf_prog_ symbols; then
		ok addr2line one digest
		grep -q "${output%%+*}" symbols
	fi
	exits 1 snapshot --id 4294967295 -o none
	says "no program has id"
	[[ ! -e none ]]
}

@test "without privilege the kernel's programs are refused, with the remedy" {
	run -1 setpriv --bounding-set=-all --inh-caps=-all "$BPFLINES" list
	[[ $output == *"needs root"* ]]
}

@test "record and report find the hot line" {
	need_perf
	loaded '"$BPFLINES" record -e cpu-clock -- \
		bpftool prog run pinned "$PIN" data_in packet repeat 100000'
	ok report --json --program sieve perf.data
	gives '.[0].function' <<<digest
	ok folded perf.data
	[[ $output == *'sieve (sieve.bpf.c:18);digest (sieve.h:4)'* ]]
	[[ $(uname -m) == x86_64 ]] || return 0
	ok annotate --asm --program sieve
	[[ $output == *' div'* && $output == *'callq   digest+0x0'* && $output != *.byte* ]]
}

@test "record -p follows a process, and a helper's time is in the line that calls it" {
	need_perf
	nest nest.o
	# The process runs until the recording ends, and that lasts for a run of its own.
	loaded 'run=(bpftool prog run pinned "$PIN" data_in packet repeat)
		"${run[@]}" 2000000000 & trap "kill $!" EXIT
		"$BPFLINES" record -e cpu-clock -p $! -- "${run[@]}" 1000000' "$PWD/nest.o"
	ok report --json --program nest --object nest.o
	gives '.[] | select(.text | contains("clock_ns()")) | .total > .samples' <<<true
	gives 'map(select(.inlined == "twice" and .function == "stir") | .line) | sort | @csv' <<<14,15
	ok folded --object nest.o
	[[ $output == *';stir (nest.bpf.c:22);twice (nest.bpf.c:15);scramble (sieve.h:4) '* ]]
	ok pprof --object nest.o -o profile
	if command -v go >/dev/null; then
		go tool pprof -traces -lines profile | grep -q 'twice .*nest.bpf.c:15 (inline)'
	fi
}

@test "--object gives each line its inlined calls, in code that the verifier changed" {
	nest loaded.o
	loaded '"$BPFLINES" snapshot --pinned "$PIN" -o programs' "$PWD/loaded.o"
	nest dwarf4.o -gdwarf-4
	nest elsewhere.o "-fdebug-prefix-map=$DATA=/elsewhere"
	for object in loaded.o dwarf4.o elsewhere.o; do
		chains --object "$object" --source "$DATA"
		prints <<-END
			sieve.h:4 < nest.bpf.c:14 < nest.bpf.c:33
			sieve.h:4 < nest.bpf.c:15 < nest.bpf.c:33
			sieve.h:4 < nest.bpf.c:14 < nest.bpf.c:22
			sieve.h:4 < nest.bpf.c:15 < nest.bpf.c:22
		END
		[[ -z $stderr ]]
		ok annotate --object "$object" programs
		[[ $(grep -c 'Line .*nest.bpf.c$' <<<"$output") == 1 ]]
	done
}

@test "an object of another build is not believed" {
	nest loaded.o
	loaded '"$BPFLINES" snapshot --pinned "$PIN" -o programs' "$PWD/loaded.o"
	{ echo && cat "$DATA/nest.bpf.c"; } >nest.bpf.c
	clang -O2 -g -target bpf -I "$DATA" -c nest.bpf.c -o edited.o
	chains --object edited.o
	[[ $output != *'<'* ]]
	says "the build that was loaded"
	chains --object edited.o --object loaded.o
	[[ ${output##*$'\n'} == 'sieve.h:4 < nest.bpf.c:15 < nest.bpf.c:22' ]]
}
