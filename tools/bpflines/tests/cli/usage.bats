#!/usr/bin/env bats
# The command line, and what is installed.

load common

@test "mistakes exit with 2, and say what is wrong" {
	exits 2 frobnicate
	says "unknown command"
	exits 2 diff a b c
	says "usage: bpflines diff"
	exits 2 annotate --arch x86_64
	says "with --asm"
	exits 2 record
	says "-p PID or a command"
	exits 2 record -p nginx
	says "process ids"
	exits 2 report --by file perf.data
	says "line, function or program"
	exits 2 folded --json perf.data
	says --json
	exits 2 snapshot --id -1 -o programs
	says "not a program's id"
	exits 2 record -o - -- true
	says "pipe mode"
}

@test "output that cannot be written is a failure" {
	fake perf.data
	run -1 bash -c "'$BPFLINES' report perf.data >/dev/full"
	[[ $output == *"No space left"* ]]
}

@test "record passes the command to perf word for word, and has perf's status" {
	mkdir bin
	PATH=$PWD/bin run -127 "$BPFLINES" record true
	printf '#!/bin/sh\nprintf "%%s|" "$@"\nexit 3\n' >bin/perf
	chmod +x bin/perf
	PATH=$PWD/bin:$PATH exits 3 record -F 99 -o out -- sh -c 'a  b' -o
	prints <<<'record|--all-cpus|-g|--kernel-callchains|--no-buildid-cache|--output|out|--freq|99|--|sh|-c|a  b|-o|'
	PATH=$PWD/bin:$PATH exits 3 record -p 12,34 --switch-output 10s
	prints <<<'record|--pid|12,34|-g|--kernel-callchains|--no-buildid-cache|--output|perf.data|--switch-output=10s|--|'
}

@test "an installed tree can be moved, and builds the README's example" {
	DESTDIR=$PWD/staged cmake --install "$BPFLINES_BUILD" --prefix /usr
	mv staged/usr moved
	[[ -x moved/bin/bpflines && -s moved/share/man/man1/bpflines.1 ]]
	# shellcheck disable=SC2016 # The backquotes are Markdown's.
	sed -n '/^```c$/,/^```$/{/```/!p}' "$BATS_TEST_DIRNAME/../../README.md" >example.c
	read -ra flags < <(PKG_CONFIG_PATH=$(find "$PWD/moved" -name pkgconfig) \
		pkg-config --cflags --libs bpflines)
	cc -Wall -Werror example.c "${flags[@]}" -o example
	fake perf.data
	[[ $(./example perf.data | grep -c '/src/demo.bpf.c:12$') == 60 ]]

	# shellcheck source=../../cli/completion.bash
	source moved/share/bash-completion/completions/bpflines
	COMP_WORDS=(bpflines a) COMP_CWORD=1
	_bpflines moved/bin/bpflines
	[[ ${COMPREPLY[*]} == "annotate addr2line" ]]
	COMP_WORDS=(bpflines folded --k) COMP_CWORD=2
	_bpflines moved/bin/bpflines
	[[ ${COMPREPLY[*]} == --kallsyms ]]
	COMP_WORDS=(bpflines record --sw) COMP_CWORD=2
	_bpflines moved/bin/bpflines
	[[ ${COMPREPLY[*]} == --switch-output ]]
	COMP_WORDS=(bpflines annotate --arch aa) COMP_CWORD=3
	_bpflines moved/bin/bpflines
	[[ ${COMPREPLY[*]} == aarch64 ]]
	COMP_WORDS=(bpflines report --source m) COMP_CWORD=3
	_bpflines moved/bin/bpflines
	[[ ${COMPREPLY[*]} == moved ]]
}
