bpflines(1)

# NAME

bpflines - report profiles of BPF programs by source line

# SYNOPSIS

*bpflines record* [*-o* _FILE_] [*-e* _EVENT_] [*-F* _HZ_] [*-p* _PID_] [*--* _COMMAND_...]++
*bpflines report* [*--json*] [*--self*] [*--by* line|function|program] [_FILE_...]++
*bpflines annotate* [*--asm*] [*--self*] [*--program* _P_] [_FILE_...]++
*bpflines diff* [*--json*] [*--self*] [*--by* _WHAT_] [_OLD_ [_NEW_]]++
*bpflines flamegraph* [*-o* _FILE.svg_] [*--by* _WHAT_] [_FILE_...]++
*bpflines folded* [*--by* _WHAT_] [_FILE_...]++
*bpflines pprof* [*-o* _FILE.pb.gz_] [_FILE_...]++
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

Commands that take _FILE_... read perf.data by default, and add several files up.
That is how to read a run of *--switch-output*: *bpflines report perf.data.\**.
A file that perf did not finish takes its programs from the last one named that
has any.

A sample belongs to the function that held its address at its time. Inlined code
has the file and line where it is written; *--object* adds the calls that
inlined it. Line 0 is code that the compiler added. Shares are of the number of
samples, whatever their periods.

## Self and total

_Self_ counts the samples whose own address is on a line. _Total_ counts those
with the line anywhere in their call chain, each once, so it includes the
helpers, kfuncs and subprograms that the line calls. It also includes any
interrupt that arrived on that line. A trampoline's total is its self, since what
it calls includes the traced kernel function.

Both are shown whenever the recording has call chains, or *--object* is given.
Shares are then of the samples in BPF code and in what it calls. Otherwise there
is only self, and shares are of the samples in BPF code.

# COMMANDS

*record*
	Runs *perf record --all-cpus -g --kernel-callchains --no-buildid-cache*
	for as long as _COMMAND_ runs. It records all CPUs, since BPF programs run
	for any task and in interrupts. *-o* (by default perf.data), *-e*, *-F* and
	*--switch-output* _WHEN_ go to perf. It needs root.

	*-p* _PID_[,_PID_...] records only while those processes are on a CPU,
	until _COMMAND_ ends or, without one, until they end or it is interrupted.
	perf then does not see programs that other processes load meanwhile.

*report*
	Counts samples by line, function or program, highest total first. Loads of
	one program are added up.

	*--json* prints an array of objects with *program*, *function*, *file*,
	*line*, *samples*, *total* and *text*, most *samples* first. *samples* is
	self, and is 0 for a line that only calls. *total* is absent where the table
	has none. In inlined code, *--object* adds *inlined*, the name of the
	function inlined in *function*. With *--by function* the place is the
	function's first line, and *symbol* has the kernel's name for it; with
	*--by program* it is that of the entry function. Where the line is
	unknown, *file* is "-" and *line* is 0. Where the program is unknown too,
	*program* is the kernel's symbol.

*annotate*
	Prints the source of each program that has samples, or of _P_, with each
	line's shares of that program. Only lines that made code are known.

	*--asm* prints each function's machine code under its source lines, with
	each instruction's shares of that function. It needs no lines, so it serves
	bpftrace's programs too. A sample often lands just after the instruction
	that was slow. The code may be for x86_64, aarch64, ppc64le or s390x,
	whatever machine reads it. A snapshot does not say which, so *--arch* does;
	the default is this machine's. What Capstone cannot decode appears as .byte.

*diff*
	Compares the shares of two recordings, by default perf.data.old and
	perf.data, largest change first. Shares are totals if both have them.
	The change is in percentage points; the counts beside the shares are
	comparable only if the load and the duration were the same.

	Lines pair up by program, function, file name and text, so an edit may move
	them. Lines with no text pair by number. Lines with the same text pair in
	order, or by number if one version has more of them. A line that only one
	side has shows "-" for the other.

	*--json* prints an array of objects with *program*, *function*, *inlined*,
	*file*, *line* and *text* as in *report*, and *change*, *old* and *new*. Each
	of the last two is null, or has *line*, *samples*, *total* and *share* (in
	percent).

*folded*
	Prints each stack that passes through BPF code, with its count, as flame
	graph tools read them. A BPF frame is _FUNCTION_ (_FILE_:_LINE_), and a
	caller has the line of its call; with *--by* it is only the function or the
	program. Other frames become [kernel], [user] or [guest].

*flamegraph*
	Draws those stacks as one SVG file, to *-o* or standard output. In a
	browser, pointing at a frame shows its count and source, and a click zooms.
	Frames with under 0.01% of the samples are left out.

*pprof*
	Writes those stacks as a gzipped pprof profile, to *-o* or standard output.
	Its one value is the count of samples. The label *program* names each
	sample's innermost program.

*addr2line*
	Prints symbol and offset, file and line, and source text, with tabs
	between them. _ADDRESS_ is hexadecimal, or _SYMBOL_[+_OFFSET_[/_SIZE_]],
	where _SYMBOL_ is the kernel's or the function's name, and numbers are
	decimal unless they start with 0x. What fits several programs gives a line
	for each, and what has no line gives ??:0. With *--object*, an indented line
	follows for each inlined call, innermost first.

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

*--self*
	Counts samples by their own address alone, even if there are call chains.

*--object* _FILE.o_
	Adds inlined calls from the DWARF of the object that was loaded; may be
	repeated. The line of each call gets a total, and each inlined function a
	frame and a row. Give the file as *clang -g* wrote it: *llvm-strip* and
	*bpftool gen object* drop DWARF. The same source may be compiled again in
	another folder, with the same compiler and options.

	A function is matched by its name and its sequence of lines, and a note says
	if it is from another build. Where the verifier removed dead code, a line
	may fit several inlined calls. It then gets only those that all share, with
	a note.

*--source* _DIR_
	Supplies the text of lines for which BTF has only numbers; may be repeated.
	For /build/src/a.c it tries _DIR_/build/src/a.c, _DIR_/src/a.c and
	_DIR_/a.c. The files must be the version that was compiled: only a line
	that is missing or too short gives a note. A file may have 64 MiB.

*--kallsyms* _FILE_
	Names the kernel's functions in stacks and in *annotate --asm*, from a copy
	of /proc/kallsyms. It must be from the same boot as the recording.

*--program* _P_
	Only the program with this name, id or tag.

*-e*, *--event* _EVENT_
	Only the samples of this event. By default all events are added up, and a
	note gives the share of each.

# DIAGNOSTICS

When lines are missing, counts by function remain, and a note on standard error
gives the cause and the remedy:

No BTF
	Compile C with *clang -g*, and keep the .BTF and .BTF.ext sections.
	Generated code, such as bpftrace's, has no lines: use *annotate --asm*.

Line numbers but no text
	The compiler could not read the source back, as in Debian's xdp-tools, or
	the line is an inlined call that made no code. Use *--source*.

Pipe mode, a truncated file, or a program that perf missed
	perf writes programs only at the end of a file, and misses those that are
	gone before it asks for them. Take a snapshot while the program is loaded,
	and give it to *--snapshot*.

Hidden addresses
	Record and snapshot as root, with kernel.kptr_restrict below 2.

No sample in BPF code
	Sample the kernel, on all CPUs, while the program is under load. Only a
	hardware event, such as cycles, samples a program that runs with interrupts
	off.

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

The rest needs only to read perf.data. Line 18 has nearly all samples in what it
calls, and the line with the division is the hot one:

```
$ bpflines report
14147 of 43512 samples (32.51%) are in BPF code.

 Total  Samples    Self  Samples  Program  Function  Line            Source
99.95%    14140   0.01%        1  sieve    sieve     sieve.bpf.c:18  unsig...
96.28%    13621  96.28%    13621  sieve    digest    sieve.h:4       retur...
 3.63%      514   3.63%      514  sieve    digest    sieve.bpf.c:11  for (...
```

The object tells which call inlined it:

```
$ bpflines folded --object sieve.bpf.o | grep sieve.h
[kernel];sieve (sieve.bpf.c:18);digest (sieve.bpf.c:12);scramble (sieve.h:4) 13621
$ bpflines flamegraph --object sieve.bpf.o -o sieve.svg
$ bpflines pprof --object sieve.bpf.o -o sieve.pb.gz
$ go tool pprof -top -lines sieve.pb.gz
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
