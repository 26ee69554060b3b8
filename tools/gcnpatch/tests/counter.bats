#!/usr/bin/env bats
# What depends on the program counter. A patch is right if it equals a build from the edited source.
load helpers

# edited SED [OPTION...]: applies one edit to k.s and to the listing of its object.
edited() {
	build "${chip:-gfx900}" before <k.s
	sed "$1" k.s | build "${chip:-gfx900}" expected
	gcnpatch disasm before -k k | sed "$1" >code.s
	run -0 gcnpatch patch before -k k --asm code.s --grow -o out "${@:2}"
	cmp <(gcnpatch extract out -k k -o -) <(gcnpatch extract expected -k k -o -)
}

two_sums() {
	kernel k <<-END >k.s
		s_getpc_b64 s[4:5]
		.Lhere: s_add_u32 s6, s4, .La-.Lhere
		s_addc_u32 s7, s5, 0
		s_mov_b64 s[12:13], s[4:5]
		s_swappc_b64 s[10:11], s[6:7]
		s_add_u32 s8, s12, .Lb-.Lhere
		s_addc_u32 s9, s13, 0
		s_swappc_b64 s[10:11], s[8:9]
		s_add_u32 s8, s8, .Lc-.Lb
		s_addc_u32 s9, s9, 0
		s_swappc_b64 s[10:11], s[8:9]
		s_endpgm
		.La: v_mov_b32 v0, 1
		s_setpc_b64 s[10:11]
		.Lb: v_mov_b32 v0, 2
		s_setpc_b64 s[10:11]
		.Lc: v_mov_b32 v0, 3
		s_setpc_b64 s[10:11]
	END
}

@test "every sum that one s_getpc_b64 feeds follows its target" {
	two_sums
	for edit in '/s_endpgm/i s_nop 1' '/v0, 2/a s_nop 1' '/s_mov_b64/a s_nop 1'; do
		edited "$edit"
		[[ -z $output ]]
	done
}

@test "a line right behind s_getpc_b64, or above the listing's first label, moves no origin" {
	two_sums
	sed -i 's/^\.Lhere: /.Lhere:\n/' k.s
	build gfx900 before <k.s
	sed '/^\.Lhere/a s_nop 1' k.s | build gfx900 expected
	gcnpatch disasm before | sed '/s_getpc/a s_nop 1' | gcnpatch patch before -k k --asm - --grow -o out
	same_code out expected
	gcnpatch disasm in/default.hsaco -k lookup | sed '1i s_nop 1' >code.s
	run -0 gcnpatch patch in/default.hsaco -k lookup --asm code.s --grow -o out
	[[ -z $output ]]
	diff <(reached in/default.hsaco) <(reached out)
}

@test "bare code with old distances is corrected, and a stale branch gets a warning" {
	two_sums
	edited '/s_endpgm/i s_nop 1'
	gcnpatch extract before -k k -o old
	{ head -c 56 old && words bf800001 && tail -c +57 old; } >code
	run -0 gcnpatch patch before -k k --code code --grow -o out
	[[ $output == *"its distance was corrected"* ]]
	same_code out expected

	gcnpatch extract in/catalyst.bin -k first -o old
	{ head -c 12 old && nops 1 && tail -c +13 old; } >code
	run -0 gcnpatch patch in/catalyst.bin -k first --code code --grow -o out
	[[ $output == *"branch at offset 0x14 has its old distance"* ]]
}

@test "distances that text cannot name follow too, and a table in the code keeps its bytes" {
	# The table's first word reads as a branch, and its third lies inside an "instruction".
	kernel k <<-END >k.s
		s_getpc_b64 s[4:5]
		s_load_dword s0, s[4:5], 20
		s_add_u32 s6, s4, 28
		s_addc_u32 s7, s5, 0
		s_endpgm
		.long 0xbf82fffd, 0xd1000000, 7
	END
	build gfx900 before <k.s
	gcnpatch disasm before | sed '/s_endpgm/i s_nop 1' | gcnpatch patch before -k k --asm - --grow -o out
	sed 's/, 20/, 24/; s/, 28/, 32/; /s_endpgm/i s_nop 1' k.s | build gfx900 expected
	cmp <(gcnpatch extract out -k k -o -) <(gcnpatch extract expected -k k -o -)
	gcnpatch disasm before | sed 's/s4, 28/s4, 24/' | gcnpatch patch before -k k --asm - -o out
	[[ $(instructions out) == *"s_add_u32 s6, s4, 24"* ]]
	rm out
	gcnpatch disasm before | sed '/s_endpgm/i .fill 20, 4, 0xbf800000' >code.s
	refuses "has to reach 108 bytes" patch before -k k --asm code.s --grow -o out
}

@test "a label that comes to lie where an outside target was stays inside" {
	{
		kernel k <<-END
			s_getpc_b64 s[4:5]
			.Lhere: s_add_u32 s6, s4, .Lown-.Lhere
			s_add_u32 s8, s4, next-.Lhere
			s_call_b64 s[10:11], next
			s_endpgm
			.Lown: s_setpc_b64 s[10:11]
		END
		printf '.type next,@function\nnext: s_setpc_b64 s[10:11]\n'
	} >k.s
	build gfx900 before <k.s
	gcnpatch disasm before | sed '/s_endpgm/i s_nop 1' | gcnpatch patch before -k k --asm - --grow -o out
	sed '/s_endpgm/i s_nop 1
		/^.type next/i .fill 63, 4, 0xbf800000' k.s | build gfx900 expected
	same_code out expected
}

@test "a use that cannot be followed is refused once code moves" {
	for use in 'v_mov_b32 v0, s4' 's_add_u32 s4, s4, s0' $'s_add_u32 s4, s4, 16\ns_add_u32 s4, s4, s0\ns_setpc_b64 s[4:5]'; do
		printf 's_getpc_b64 s[4:5]\n%s\ns_mov_b32 s1, 1\ns_endpgm\n' "$use" | kernel k | build gfx900 before
		gcnpatch disasm before >code.s
		sed 's/s1, 1/s1, 2/' code.s | gcnpatch patch before -k k --asm - -o in-place 2>warnings
		diff /dev/null warnings
		sed -i '/s_endpgm/i s_nop 1' code.s
		refuses "and code moves*--trust-pc" patch before -k k --asm code.s --grow -o out
		run -0 gcnpatch patch before -k k --asm code.s --grow --trust-pc -o trusted
		[[ $output == *"warning: "*"check that it reaches"* ]]
	done
}

@test "such a use in other code forbids growing, but not a patch in place" {
	{
		kernel k <<<$'s_nop 1\ns_endpgm'
		kernel other <<<$'s_getpc_b64 s[4:5]\nv_mov_b32 v0, s4\ns_endpgm'
	} | build gfx900 before
	words bf810000 >code
	gcnpatch patch before -k k --code code -o in-place
	{ nops 2 && words bf810000; } >code
	refuses "code has to move*cannot be followed" patch before -k k --code code --grow -o out
	gcnpatch patch before -k k --code code --grow --trust-pc -o out
}

@test "a callee that adds to its caller's counter forbids moving that" {
	for use in 's_add_u32 s8, s4, 64' 's_mov_b32 s4, 0'; do
		{
			printf '.type callee,@function\ncallee: %s\ns_setpc_b64 s[30:31]\n' "$use"
			kernel k <<-END
				s_getpc_b64 s[4:5]
				.Lhere: s_add_u32 s6, s4, callee-.Lhere
				s_addc_u32 s7, s5, -1
				s_swappc_b64 s[30:31], s[6:7]
				s_endpgm
			END
		} | build gfx900 before
		gcnpatch disasm before | sed '/^.Lkernel/a s_nop 1' >code.s
		if [[ $use == s_add* ]]; then
			refuses "offset 0x14 of the new code uses the program counter" \
				patch before -k k --asm code.s --grow -o out
		else
			gcnpatch patch before -k k --asm code.s --grow -o out
		fi
	done
}

@test "all sums in other code follow a kernel that grows between their ends" {
	{
		printf '.type early,@function\nearly: s_setpc_b64 s[10:11]\n'
		kernel k <<<'s_endpgm'
		kernel other <<-END
			s_getpc_b64 s[4:5]
			.Lhere: s_cbranch_scc0 .Lskip
			s_add_u32 s6, s4, late-.Lhere
			s_addc_u32 s7, s5, 0
			.Lskip: s_add_u32 s8, s4, early-.Lhere
			s_addc_u32 s9, s5, -1
			s_endpgm
		END
		printf '.type late,@function\nlate: s_setpc_b64 s[10:11]\n'
	} >k.s
	build gfx900 before <k.s
	grow before 64 out -k k
	sed '/^k:/a .fill 64, 4, 0xbf800000' k.s | build gfx900 expected
	same_code out expected
}

@test "the file's labels are listed, move with their instructions, and keep other code's branches" {
	{
		kernel k <<-END
			s_mov_b32 s0, 1
			again: s_mov_b32 s0, 2
			"v1": s_cbranch_scc0 again
			s_cbranch_scc1 "v1"
			s_mov_b32 s0, 3
			.Lnameless: s_endpgm
		END
		kernel other <<<$'s_cbranch_scc0 again\ns_branch .Lnameless'
	} >k.s
	edited '/s0, 1/a s_nop 1'
	[[ $(<code.s) == *$'\nagain:\n'*"s_cbranch_scc0 again "* ]]
	sed '/s0, 1/a s_nop 1
		/^.size k,/a .fill 64, 4, 0xbf800000' k.s | build gfx900 expected
	same_code out expected
	diff <(llvm-nm out | grep ' again\| v1') <(llvm-nm expected | grep ' again\| v1')
	rm out
	gcnpatch disasm before -k k | sed '/s_endpgm/i s_mov_b32 s0, 4' >code.s
	refuses "points at offset 0x14 of the old code" patch before -k k --asm code.s --grow -o out
}

@test "a table of addresses follows the labels that it points at" {
	{
		kernel k <<<$'s_mov_b32 s0, 1\ns_mov_b32 s0, 2\n.Lcase: s_endpgm'
		printf '.data\n.quad .Lcase\n'
	} | build gfx900 linked
	for file in linked linked.o; do
		gcnpatch disasm $file | sed '/s0, 1/a s_nop 1' | gcnpatch patch $file -k k --asm - --grow -o out
		[[ $file == linked ]] || { mv out out.o && ld.lld -shared out.o -o out; }
		target=$(llvm-readelf -r out | awk '/RELATIVE64/ { print $NF }')
		((0x$target == 0x$(llvm-nm out | awk '$3 == "k" { print $1 }') + 12))
	done
}

@test "a kernel that preloads its arguments keeps its second entry" {
	with_new_llvm
	kernel k accum_offset 8 user_sgpr_kernarg_segment_ptr 1 user_sgpr_kernarg_preload_length 1 <<-END |
		.rept 64
		s_mov_b32 s2, 0
		.endr
		s_mov_b32 s3, 1
		s_endpgm
	END
		build gfx942 before
	gcnpatch disasm before | sed '/^.Lkernel/a s_mov_b32 s4, 1' >code.s
	refuses "may start at offset 0x100" patch before -k k --asm code.s --grow -o out
	refuses "has no instruction" patch before -k k --asm <(echo s_endpgm) -o out
	gcnpatch disasm before | sed '/s_endpgm/i s_nop 1' | gcnpatch patch before -k k --asm - --grow -o out
}

@test "gfx1250's 64-bit sums and jumps follow, and a prefetch is no obstacle" {
	with_new_llvm
	chip=gfx1250
	kernel k <<-END >k.s
		s_get_pc_i64 s[4:5]
		.Lhere: s_prefetch_inst s[4:5], 0x1000, m0, 31
		s_add_nc_u64 s[6:7], s[4:5], .Lfar-.Lhere
		s_add_pc_i64 .Lfar-.Lnext
		.Lnext: s_mov_b32 s0, 1
		.Lfar: s_endpgm
	END
	edited '/s0, 1/a s_nop 1'
	[[ -z $output ]]
}
