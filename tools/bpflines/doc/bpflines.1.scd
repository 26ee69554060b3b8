bpflines(1)

# NAME

bpflines - report profiles of BPF programs by source line

# SYNOPSIS

*bpflines record* [*-o* _FILE_] [*-e* _EVENT_] [*-F* _HZ_] *--* _COMMAND_...++
*bpflines report* [*--json*] [*--by* line|function|program] _FILE_++
*bpflines annotate* _FILE_ [*--program* _P_]++
*bpflines folded* [*--kallsyms* _FILE_] _FILE_++
*bpflines addr2line* [*--callers*] _FILE_ [_ADDRESS_...]++
*bpflines list* [*--json*] [*--lines*] [_FILE_]++
*bpflines snapshot* [*--id* _N_ | *--pinned* _PATH_ | *--all* | *--from* _FILE_] *-o* _FILE_

# DESCRIPTION

*perf record* stores each BPF program with its line table and, in its BTF, the
text of each line. *bpflines* reads those, so it shows where a program's time
goes from the recording alone: on any machine, without root, without the source,
and after the program is gone.

_FILE_ is a perf.data file (plain or compressed with *-z*, in pipe mode, or a
folder, in either byte order), or *-* for standard input. For *annotate*,
*addr2line* and *list* it may be a snapshot.

A sample belongs to the function that held its address at its time. Inlined code
has the file and line where it is written, as BTF keeps no more. Line 0 is code
that the compiler added. Shares are of the number of samples, whatever their
periods.

# COMMANDS

*record*
	Runs *perf record --all-cpus -g --kernel-callchains --no-buildid-cache*
	for as long as _COMMAND_ runs. It records all CPUs, since BPF programs run
	for any task and in interrupts. *-o* (by default perf.data), *-e* and *-F*
	go to perf. It needs root.

*report*
	Counts samples by their own address, hottest first. Time in a helper is
	not in the line that calls it: *folded* shows that. Shares are of the
	samples in BPF code. Loads of one program are added up.

	*--json* prints an array of objects with *program*, *function*, *file*,
	*line*, *samples* and *text*. With *--by function* the place is the
	function's first line, and *symbol* has the kernel's name for it; with
	*--by program* it is that of the entry function. Where the line is
	unknown, *file* is "-" and *line* is 0. Where the program is unknown too,
	*program* is the kernel's symbol.

*annotate*
	Prints the source of each program that has samples, or of _P_, with each
	line's share of that program. Only lines that made code are known.

*folded*
	Prints each stack that passes through BPF code, with its count, as flame
	graph tools read them. A BPF frame is _FUNCTION_ (_FILE_:_LINE_), and a
	caller has the line of its call. Other frames become [kernel], [user]
	or [guest]. *--kallsyms* names the kernel's from a copy of /proc/kallsyms,
	which must be from the same boot as the recording.

*addr2line*
	Prints symbol and offset, file and line, and source text, with tabs
	between them. _ADDRESS_ is hexadecimal, or _SYMBOL_[+_OFFSET_[/_SIZE_]],
	where _SYMBOL_ is the kernel's or the function's name, and numbers are
	decimal unless they start with 0x. What fits several programs gives a line
	for each, and what has no line gives ??:0.

	With no _ADDRESS_ it reads standard input, such as a pasted kernel trace,
	and passes over what is not about BPF code. A trace's frames are return
	addresses, which may be on the line after the call. *--callers* gives the
	call's line, except for the program counter (RIP, pc or NIP).

*list*
	Lists the programs of _FILE_ or, as root, of the running kernel. *--lines*
	adds the line tables.

	*--json* prints an array of objects with *id*, *program* ("-" if it has no
	name), *type*, *tag*, *address* (a string), *functions*, *line_records*,
	and the stored block's *info_len* and *data_len*. *--lines* adds *lines*,
	an array of objects with *function*, *offset*, *address*, *insn*, *file*,
	*line*, *column* and *text*.

*snapshot*
	Saves programs with their BTF: by default all that are loaded, which needs
	root. *--id* and *--pinned* (a program or a link) may be repeated. *--from*
	takes the programs of a recording. The file holds kernel addresses, so it
	has mode 0600. *-o -* writes to standard output.

# OPTIONS

*--snapshot* _FILE_
	Supplies the programs that a recording lacks, from a snapshot or another
	recording; may be repeated. They may be from another load or boot: a
	function matches if tag, name and size agree. If several match and their
	lines differ, only the very same load will do. A tag covers instructions
	alone, so after an edit that changed none, the lines are still the
	snapshot's.

*--program* _P_
	Only the program with this name, id or tag.

*-e*, *--event* _EVENT_
	Only the samples of this event. By default all events are added up, and a
	note gives the share of each.

# DIAGNOSTICS

When lines are missing, counts by function remain, and a note on standard error
gives the cause and the remedy:

No BTF
	Compile with *clang -g*, and keep the .BTF and .BTF.ext sections.

Pipe mode, a truncated file, or a program that perf missed
	perf writes programs only at the end of a file, and misses those that are
	gone before it asks for them. Take a snapshot while the program is loaded,
	and give it to *--snapshot*.

Hidden addresses
	Record and snapshot as root, with kernel.kptr_restrict below 2.

No sample in BPF code
	Sample the kernel, on all CPUs, while the program is under load.

A truncated file gives what it holds, with a warning. A damaged one is an error
that gives the offset of the damage. In all output, a file's control characters
and bytes that are not UTF-8 appear as \\x_NN_.

# EXIT STATUS

0 on success, even with notes and warnings. 1 on failure, and from *addr2line*
if anything has no line. 2 for a mistake on the command line. *record* has
perf's status, or 126 or 127 if perf cannot be run.

# ENVIRONMENT

*TMPDIR*
	Where input from a pipe is kept while it is read.

# EXAMPLE

sieve.bpf.c, in tests/data of the source, is a socket filter. It calls a
subprogram, digest, whose loop inlines a function from sieve.h. As root, load it
and record a million runs:

```
# clang -O2 -g -target bpf -fdebug-compilation-dir=. -c sieve.bpf.c
# bpftool prog load sieve.bpf.o /sys/fs/bpf/sieve
# head -c 64 /dev/zero >packet
# bpflines record -- bpftool prog run pinned /sys/fs/bpf/sieve \\
      data_in packet repeat 1000000
# rm /sys/fs/bpf/sieve
```

The rest needs only to read perf.data. The line with the division is the hot
one:

```
$ bpflines report perf.data
8654 of 36319 samples (23.83%) are in BPF code.

 Share  Samples  Program  Function  Line            Source
89.07%     7708  sieve    digest    sieve.h:4       return (hash * 265...
 5.97%      517  sieve    digest    sieve.bpf.c:12  hash += scramble(h...
 4.58%      396  sieve    digest    sieve.bpf.c:11  for (int round = 0...
 0.30%       26  sieve    sieve     sieve.bpf.c:18  unsigned int hash ...
```

Line 18 is where it is called from:

```
$ bpflines folded perf.data | grep sieve.h
[kernel];sieve (sieve.bpf.c:18);digest (sieve.h:4) 7708
```

An offset, as in a kernel trace, leads to the same line:

```
$ bpflines addr2line perf.data digest+0x2c | cut -f 2
././sieve.h:4
```

A recording in pipe mode holds no programs, so save them first:

```
# bpflines snapshot --all -o programs
# perf record -a -o - sleep 5 | bpflines report --snapshot programs -
```

# SEE ALSO

*perf-record*(1), *perf-report*(1), *bpftool-prog*(8)
