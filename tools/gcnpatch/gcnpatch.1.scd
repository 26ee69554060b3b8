gcnpatch(1)

# NAME

gcnpatch - replace an AMD GPU kernel's machine code inside its binary

# SYNOPSIS

*gcnpatch list* [*--json*] [*--all*] _FILE_++
*gcnpatch info* _FILE_++
*gcnpatch extract* _FILE_ *--kernel* _K_ [*--target* _T_] *-o* _CODE_++
*gcnpatch disasm* _FILE_ [*--kernel* _K_] [*--target* _T_] [*--all*] [*-o* _FILE.s_]++
*gcnpatch patch* _FILE_ *--kernel* _K_ [*--target* _T_] [*--code* _CODE_ | *--asm* _FILE.s_] *-o* _OUT_++
\    [*--vgprs* _N_] [*--sgprs* _N_] [*--agprs* _N_] [*--lds* _N_] [*--scratch* _N_]++
\    [*--workgroup-size* _N_] [*--grow*] [*--trust-pc*] [*--strip-ir*]++
*gcnpatch diff* _A_ _B_

# DESCRIPTION

*gcnpatch* puts hand-tuned code back into the container that the vendor's tools
made. It needs no GPU, and never changes its input. An output appears whole or
not at all.

*No result of gcnpatch has been run on a GPU.* Sixteen grown kernels have
computed the right results in the MGPUSim simulator. All else is checked with
LLVM's tools and the host's loader. Test your result before you rely on it.

It reads and writes:

- Catalyst OpenCL 1.2 binaries, with or without IL
- AMD OpenCL 2.0 binaries, in both layouts
- Mesa Gallium (Clover) programs
- ROCm code objects v2 to v6, linked or not
- offload bundles, plain and compressed
- host libraries, programs and objects with a _.hip_fatbin_ section, or with
  code objects or compressed bundles among their data

# COMMANDS

*list*
	Prints each kernel's target, offset, size and name. Offset and size are
	those of the instructions alone. In a compressed bundle, the offset counts
	unpacked bytes. If the kernel has LDS or scratch, both sizes follow the
	name. *--json* prints an array of objects with _target_, _kernel_,
	_offset_, _size_, _compressed_, _copy_, _vgprs_, _sgprs_, _agprs_,
	_wavefront_size_, _lds_size_, _scratch_size_ and _function_.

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
	option or a directive asks for it, something has to follow an instruction
	that has moved, or the bundle is compressed. Without *--code* and *--asm*,
	it changes settings alone.

*diff*
	Names the kernels and functions whose code, register counts, sizes or other
	descriptor settings differ, and shows the changed instructions through
	*diff*(1).

# OPTIONS

*-k*, *--kernel* _K_
	The name of a kernel or function, as *list --all* prints it. C++ names are
	mangled; give a part of one to see the names that contain it.

*-t*, *--target* _T_
	The chip, such as _gfx90a_ or _gfx90a:xnack+_. It is needed where the
	kernel is there for several. Most Mesa files do not record their chip:
	they list as _unknown_, and this option supplies it.

*--copy* _N_
	Where several source files gave a library kernels of one name and target,
	the _N_\th of them.

*--all*
	Also lists the functions that are not kernels. See *FUNCTIONS*.

*-o*, *--output* _OUT_
	Where to write. For this and the next two, *-* is the standard stream.

*--code* _CODE_
	New instructions, as *extract* writes them.

*--asm* _FILE.s_
	New instructions in LLVM's syntax: a listing, a compiler's output, or text
	of your own. See *LISTINGS* and *OTHER TEXT*.

*--grow*
	Makes room for code that is longer than the old. See *GROWING*.

*--vgprs* _N_, *--sgprs* _N_, *--agprs* _N_
	Raise every copy of the count. SGPRs include VCC and the other reserved
	ones, except in Catalyst OpenCL 1.2 files. On gfx90a to gfx950, *--vgprs*
	and *--agprs* count the two kinds apart; on gfx908 *--vgprs* covers both.
	A count that leaves no room for the kernel's work-groups is refused. See
	*REGISTERS*.

*--lds* _N_, *--scratch* _N_
	Set the bytes of LDS for each work-group, and of scratch for each
	work-item. They work in ROCm code objects only. Giving scratch to a kernel
	that had none also sets the descriptor's bit that enables it.

*--workgroup-size* _N_
	Lowers the largest work-group that the kernel's metadata allows, to make
	room for more registers. The program must not launch it with more.

*--trust-pc*
	Goes on, with a warning, where code moves and an address cannot be
	followed. See *THE PROGRAM COUNTER*.

*--strip-ir*
	Removes the IR. See *WHICH COPY RUNS*.

# CHECKS

*patch* refuses code unless it consists of whole instructions, every branch goes
to the start of one of them or to where the old code went, no path runs off the
end, and the registers that it names are there. Code that equals the old gets
warnings instead. A gfx90a to gfx950 kernel that preloads its arguments has a
second entry, 256 bytes in, whose instruction must stay there.

The checks do not see registers that are indexed through M0, the full length of
an image address before gfx10, LDS and scratch addresses, or missing waits.
Without an LLVM that knows the chip, from gfx8 on, they see only the first
register of most operands, and *patch* says so.

# REGISTERS

Code may use all that the descriptor allocates, which can be more than the
metadata says. It may always use as many as the old code did.

On gfx90a to gfx950 the AGPRs lie behind the VGPRs in one file, from the
descriptor's *accum_offset* on, so a VGPR past that is another name for an AGPR.
Code may name such VGPRs if the old code did, or if it names no AGPRs and calls
nothing.

All waves of a work-group run at once, so more registers mean smaller
work-groups. *patch* refuses a count, from an option or a directive, with which
the size that the metadata requires or allows no longer fits. HIP allows 1024
work-items unless the source says otherwise; *--workgroup-size* lowers that.
Where a ROCm code object has no metadata, *patch* warns.

# GROWING

Later code moves by a multiple of 256 bytes. Offsets, sizes, symbols,
relocations and descriptors follow at every level, and so do other code's
branches and PC-relative references. Debug and unwind information is not
updated.

In a linked host file, a _.hip_fatbin_ that no longer fits moves behind _.bss_,
to the end of the last segment. The file grows by the size of both sections, and
the bundles are then in writable memory. The result can still be stripped.

A code object in a host's other data cannot change its size, since host code
knows it. There, a kernel can grow only into the padding before the next one.

# THE PROGRAM COUNTER

*gcnpatch* follows the result of *s_getpc_b64* through a function's scalar
registers, along every path and into its own subroutines. Each constant that is
added to it, or to such a sum, makes a reference; so does the offset of a scalar
load from it, and gfx1250's *s_add_pc_i64*. Prefetches are left as they are.

Any other use cannot be followed: a copy to a VGPR or an odd-numbered SGPR, a
sum with a value of run time, a sum in a function that gets the counter from its
caller, or a jump to an address that is computed from a reference. *patch*
refuses if such a use is in the patched code and instructions change their
places, or if it is anywhere in the code object and *--grow* moves code or data.
It does not see a counter that is passed on to a callee's callee, or through a
call whose target is unknown.

Labels, other code's branches and relocations that point into the patched code
follow their instructions. *patch* finds those by the labels' names, or else by
what the old and the new code have in common at their start and end. It refuses
if that leaves a branch or a relocation in doubt.

# LISTINGS

Branches and PC-relative references are written with labels, and stay right when
you add lines. The file's own labels keep their names. These have a meaning:

*.Lkernel*
	The kernel's first byte.

*.Lgetpc1*, *.Lref1*
	The instructions of a reference. Keep each of these labels on its line.

*.Lpc1*, *.Lto1*, *.Lout1*
	Where a reference counts from, and its target inside or outside the code.

A *.set* at the end places each outside target relative to _.Lkernel_, in the
file as it is before the patch. Where LLVM takes no label, as in the offset of a
load, the listing has a number, and *patch* updates it unless you have changed
it.

An instruction whose text would assemble to other bytes appears as *.long*, with
the text in a comment. Scaled matrix instructions keep their text: a comment
that starts with _spare:_ holds the bits that LLVM has no word for, and *patch*
puts them back. Such a line cannot be repeated by *.rept* or a macro.

A reference written as a plain number, or given with *--code*, counts from where
the kernel lies now. If it still has its old distance although it or its target
has moved, *patch* corrects it, and says so. If that distance now leads to other
data that the old code reached, such as the next variable, either may be meant:
it stays, with a warning. So does a branch.

In unlinked objects and OpenCL 2.0 binaries, relocations fill in some literals.
They follow their placeholder values, in order: keep all the literals that have
such a value, or none.

# OTHER TEXT

Of a text with several functions, *patch* takes the one that *--kernel* names.
The symbols that this refers to, as in _table@rel32@lo_, must be in the file,
with the same contents where the text defines them. So patch a changed function
before its callers; data cannot be patched. In an unlinked object, the text must
name the same symbols as the old code, in the same order.

An *.amdhsa_kernel* block for the kernel sets the directives that it states, in
the descriptor and the metadata, and may lower counts. The others keep their
values, but for those of the user SGPRs, which are all set if one is. You can
add such a block to a listing. The kernel's entry in *.amdgpu_metadata* is taken
over too. Options override both.

# FUNCTIONS

In ROCm code objects, a function that is no kernel can be extracted,
disassembled and patched by its name, if the file has its symbol. It runs with
the registers of the kernels that call it, so *patch* checks it against each of
those, and against any kernel with a call that it cannot follow. Raise their
counts first. A compiler may keep a caller's values in registers that the old
function left alone, so *patch* warns if the new one names more.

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
Running out of memory is a failure. A pipe whose reader has gone is none.

# LIMITS

*disasm* and *patch* know gfx600 to gfx1251, as far as LLVM 22 does. What that
cannot read, such as the tensor instructions of some gfx1250 toolchains, appears
as *.long*, and its registers are only partly checked. Later chips can be listed
and extracted.

A file is mapped, not read. Beside that, *patch* needs memory for the file's
list of kernels and for a copy of the one code object, or two if its metadata
changes. Compressed bundles are all held unpacked.

New code and its text may have 256 MiB each, and a file's compressed bundles may
unpack to 16 GiB together. A host file whose _.hip_fatbin_ has to move may have
2 GiB of _.bss_. *llvm-mc* gets 15 seconds of processor time, and one more for
each 100 kB that it reads.

# SEE ALSO

*llvm-mc*(1), *llvm-objdump*(1), *clang-offload-bundler*(1)
