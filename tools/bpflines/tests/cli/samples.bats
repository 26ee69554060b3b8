#!/usr/bin/env bats
# Recordings by various releases of perf, against tables made without bpflines. They are not part
# of the project: the tests skip unless they are in $BPFLINES_SAMPLES, or beside the checkout.

load common

SAMPLES=${BPFLINES_SAMPLES:-$BATS_TEST_DIRNAME/../../../../../shared/samples/bpf}

# matches TABLE FUNCTION: for each recording, the function prints the table's rows for it.
matches() {
	local file
	[[ -d $SAMPLES ]] || skip "the sample recordings are not here"
	for file in "$SAMPLES"/*.data; do
		"$2" "$file" | sed "s/^/${file##*/}\t/"
	done | sort >actual
	tail -n +2 "$SAMPLES/$1" | sort | diff - actual
}

lines_of() {
	ok report --json "$1"
	jq -r '.[] | select(.samples > 0) | [.program, .file, .line, .samples] | @tsv' <<<"$output"
}

symbols_of() {
	local inside all
	ok report --json --by function "$1"
	jq -r '.[] | [.symbol, .samples] | @tsv' <<<"$output"
	ok report "$1"
	read -r inside _ all _ <<<"$output"
	printf '(outside BPF)\t%s\n' $((all - inside))
}

programs_of() {
	ok list --json "$1"
	jq -r '.[] | [.id, .program, .tag, .info_len, .data_len, .functions, .line_records, .address]
		| @tsv' <<<"$output"
}

@test "samples by line" {
	matches EXPECTED.tsv lines_of
}

@test "samples by symbol" {
	matches SYMBOLS.tsv symbols_of
}

@test "programs" {
	matches PROGRAMS.tsv programs_of
}

@test "callers, and programs from another recording" {
	[[ -d $SAMPLES ]] || skip "the sample recordings are not here"
	ok folded "$SAMPLES/filter-callgraph.data"
	[[ $output == *'filter (filter.bpf.c:28);stir (filter.bpf.c:14) 1138'* ]]
	ok report --json "$SAMPLES/filter-callgraph.data"
	gives '.[] | select(.line == 28) | .total - .samples' <<<1157
	ok report --json --by function --snapshot "$SAMPLES/filter-zstd.data" "$SAMPLES/filter-pipe.data"
	gives '.[] | "\(.program) \(.function) \(.line) \(.samples)"' <<<$'filter stir 8 2002\nfilter filter 19 68'
}
