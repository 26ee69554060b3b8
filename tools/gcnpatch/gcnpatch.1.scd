gcnpatch(1)

# NAME

gcnpatch - replace an AMD GPU kernel's machine code inside its binary

# SYNOPSIS

*gcnpatch list* [*--json*] _FILE_++
*gcnpatch info* _FILE_++
*gcnpatch extract* _FILE_ *--kernel* _K_ [*--target* _T_] *-o* _CODE_++
*gcnpatch disasm* _FILE_ [*--kernel* _K_] [*--target* _T_] [*-o* _FILE.s_]++
*gcnpatch patch* _FILE_ *--kernel* _K_ [*--target* _T_] (*--code* _CODE_ | *--asm* _FILE.s_) *-o* _OUT_++
\    [*--vgprs* _N_] [*--sgprs* _N_] [*--agprs* _N_] [*--grow*] [*--strip-ir*]++
*gcnpatch diff* _A_ _B_

# DESCRIPTION

*gcnpatch* puts hand-tuned code back into the container that the vendor's tools
made. It needs no GPU, and never changes its input. An output appears whole or
not at all.

*No result of gcnpatch has been run on a GPU.* Results have been checked with
LLVM's tools and the host's loader only. Test yours before you rely on it.

It reads and writes:

- Catalyst OpenCL 1.2 binaries, with or without IL
- AMD OpenCL 2.0 binaries, in both layouts
- Mesa Gallium (Clover) programs
- ROCm code objects v2 to v6, linked or not
- offload bundles, plain and compressed
- host libraries, programs and objects with a _.hip_fatbin_ section

# COMMANDS

*list*
	Prints each kernel's target, offset, size and name. Offset and size are
	those of the instructions alone. In a compressed bundle, the offset counts
	unpacked bytes. *--json* prints an array of objects with _target_,
	_kernel_, _offset_, _size_, _compressed_, _copy_, _vgprs_, _sgprs_,
	_agprs_ and _wavefront_size_.

*info*
	Prints the nesting of containers with offsets, each kernel's register
	counts, and which of IR, IL and ISA the file holds.

*extract*
	Writes a kernel's instructions.

*disasm*
	Prints listings. *patch --asm* takes a kernel's listing back to the same
	bytes.

*patch*
	Checks new code, and writes a copy of _FILE_ that holds it. Shorter code
	is padded with *s_nop*. No byte outside the kernel changes, unless an
	option asks for it, a relocation has to follow its instruction, or the
	bundle is compressed.

*diff*
	Names the kernels whose code or register counts differ, and shows the
	changed instructions through *diff*(1).

# OPTIONS

*-k*, *--kernel* _K_
	The kernel's name as *list* prints it. C++ names are mangled; give a part
	of one to see the names that contain it.

*-t*, *--target* _T_
	The chip, such as _gfx90a_ or _gfx90a:xnack+_. It is needed where the
	kernel is there for several. Most Mesa files do not record their chip:
	they list as _unknown_, and this option supplies it.

*--copy* _N_
	Where several source files gave a library kernels of one name and target,
	the _N_\th of them.

*-o*, *--output* _OUT_
	Where to write. For this and the next two, *-* is the standard stream.

*--code* _CODE_
	New instructions, as *extract* writes them.

*--asm* _FILE.s_
	New instructions in LLVM's syntax.

*--grow*
	Makes room for code that is longer than the old. See *GROWING*.

*--vgprs* _N_, *--sgprs* _N_, *--agprs* _N_
	Raise every copy of the count. SGPRs include VCC and the other reserved
	ones, except in Catalyst OpenCL 1.2 files. On gfx90a to gfx950, *--vgprs*
	and *--agprs* count the two kinds apart; on gfx908 *--vgprs* covers both.
	More registers mean fewer waves at a time, so a large work-group may no
	longer fit.

*--strip-ir*
	Removes the IR. See *WHICH COPY RUNS*.

# CHECKS

*patch* refuses code unless it consists of whole instructions, every branch goes
to the start of one of them, no path runs off the end, and it names no more
registers than the kernel declares. Code that equals the old gets warnings
instead.

The checks do not see registers that are indexed through M0, the full length of
an image address before gfx10, LDS and scratch sizes, or missing waits. Without
an LLVM that knows the chip, from gfx8 on, they see only the first register of
most operands, and *patch* says so.

# GROWING

Later kernels move by a multiple of 256 bytes. Offsets, sizes, symbols,
relocations and descriptors follow at every level, and so do other code's
branches and PC-relative references (*s_getpc_b64*, *s_add_u32*, *s_addc_u32*).
A use of *s_getpc_b64* in any other form gets a warning. Debug and unwind
information is not updated.

In a linked host file, a _.hip_fatbin_ that no longer fits moves behind _.bss_,
to the end of the last segment. The file grows by the size of both sections, and
the bundles are then in writable memory. The result can still be stripped.

# LISTINGS

Branches and PC-relative references are written with labels, and stay right when
you add lines. _.Lkernel_ is the kernel's first byte; a *.set* at the end places
each outside target relative to it, in the file as it is before the patch. There
is no link step, so text cannot name the file's symbols.

An instruction whose text would assemble to other bytes appears as *.long*, with
the text in a comment.

A reference written as a plain number, or given with *--code*, counts from where
the kernel lies now. If it has moved within the code but still has the distance
of an old reference, *patch* corrects it to reach the same data, and says so.
If that distance now leads to other data that the old code reached, such as the
next variable, either may be meant: it stays, with a warning.

In unlinked objects and OpenCL 2.0 binaries, relocations fill in some literals.
They follow their placeholder values, in order: keep all the literals that have
such a value, or none.

# WHICH COPY RUNS

A binary can hold one program as IR (LLVM IR, SPIR, SPIR-V or HSAIL), as AMD IL
and as ISA, the machine code. After a patch they disagree.

The ISA runs. The driver compiles the IL only where the ISA is missing, so
editing the IL gains nothing.

But when the ISA fails to load, for instance on another chip, the driver
rebuilds it from the IR and reports success, and the patch is silently gone.
*patch* warns of this. *--strip-ir* removes the IR, which turns that case into
an error.

This comes from reading AMD's published OpenCL runtime, not from running it.

# EXAMPLE

Make a loop in a Catalyst binary do more work. First find the kernel and read it:

```
$ gcnpatch list app.bin
TARGET      OFFSET      SIZE  KERNEL
gfx600         663        28  first
gfx600        1173        12  second
$ gcnpatch disasm app.bin --kernel first -o first.s
$ cat first.s
; first for gfx600, wave64: 28 bytes, 4 VGPRs, 8 SGPRs
.Lkernel:
	s_mov_b32 s4, 0xbf810000          ; 0000
.L1:
	v_add_f32_e32 v3, 1.0, v3         ; 0008
	s_sub_u32 s4, s4, 1               ; 000c
	s_cbranch_scc0 .L1                ; 0010
	s_waitcnt lgkmcnt(0)              ; 0014
	s_endpgm                          ; 0018
```

Add an instruction. The code is now longer and uses another register, and *patch*
says what that takes:

```
$ sed -i '/v_add_f32/a v_mul_f32 v4, v3, v3' first.s
$ gcnpatch patch app.bin -k first --asm first.s -o new.bin
gcnpatch: cannot patch first: the new code has 32 bytes, but the kernel has room for 28: add --grow
$ gcnpatch patch app.bin -k first --asm first.s -o new.bin --grow
gcnpatch: cannot patch first: the code needs 5 VGPRs, but the kernel declares 4: add --vgprs 5
$ gcnpatch patch app.bin -k first --asm first.s -o new.bin --grow --vgprs 5 --strip-ir
```

See what has changed:

```
$ gcnpatch diff app.bin new.bin | grep -v '^ '
gfx600 first: code differs, 28 -> 32 bytes, 4 -> 5 VGPRs
--- app.bin
+++ new.bin
@@ -1,8 +1,9 @@
-; first for gfx600, wave64: 28 bytes, 4 VGPRs, 8 SGPRs
+; first for gfx600, wave64: 32 bytes, 5 VGPRs, 8 SGPRs
+	v_mul_f32_e32 v4, v3, v3
IR: only in app.bin
```

# ENVIRONMENT

_GCNPATCH_LLVM_MC_
	The *llvm-mc* to run. The default is the newest _llvm-mc-NN_ on the
	_PATH_, or else _llvm-mc_. *--asm* needs it, and so does *disasm* from
	gfx8 on.

# EXIT STATUS

0 for success, 1 for a failure, 2 for a mistake on the command line. *diff*
returns 0 if the kernels are the same, 1 if they differ and 2 for a failure.

# LIMITS

*disasm* and *patch* know gfx600 to gfx1201. Later chips, gfx1250 among them,
can be listed and extracted.

New code and its text may have 256 MiB each, and a file's compressed bundles may
unpack to 16 GiB together. A host file whose _.hip_fatbin_ has to move may have
2 GiB of _.bss_. *llvm-mc* gets 15 seconds of processor time, and one more for
each 100 kB that it reads.

# SEE ALSO

*llvm-mc*(1), *llvm-objdump*(1), *clang-offload-bundler*(1)
