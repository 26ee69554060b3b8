#!/usr/bin/env bats
# Registers, LDS, scratch and the rest of the descriptor.
load helpers

# metadata KEY VALUE...: for the kernel "k".
metadata() {
	cat <<-END
		.amdgpu_metadata
		amdhsa.version: [1, 1]
		amdhsa.kernels:
		- { .name: k, .symbol: k.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4,
		    .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
		    $(printf '.%s: %s, ' "$@") }
		.end_amdgpu_metadata
	END
}

descriptor() {
	od -An -t x4 -j $((0x$(llvm-nm "$1" | awk '$3 == "k.kd" { print $1 }'))) -N 64 -v "$1" | xargs |
		cut -d ' ' -f 1-4,7-
}

@test "each directive of the text reaches the descriptor as LLVM would set it" {
	with_new_llvm
	shared='group_segment_fixed_size 16384 kernarg_size 24 next_free_vgpr 40 next_free_sgpr 50
		float_round_mode_32 3 float_round_mode_16_64 3 float_denorm_mode_32 3 float_denorm_mode_16_64 0
		fp16_overflow 1 system_vgpr_workitem_id 2 system_sgpr_workgroup_id_x 0
		system_sgpr_workgroup_id_y 1 system_sgpr_workgroup_id_z 1 system_sgpr_workgroup_info 1
		exception_fp_ieee_invalid_op 1 exception_fp_denorm_src 1 exception_fp_ieee_div_zero 1
		exception_fp_ieee_overflow 1 exception_fp_ieee_underflow 1 exception_fp_ieee_inexact 1
		exception_int_div_zero 1 user_sgpr_dispatch_ptr 1 user_sgpr_queue_ptr 1 user_sgpr_dispatch_id 1
		user_sgpr_kernarg_segment_ptr 1 user_sgpr_private_segment_size 1 private_segment_fixed_size 64'
	while read -r chip own; do
		least=$([[ $chip == gfx950 ]] && echo accum_offset 4 || true)
		# shellcheck disable=SC2086 # They are lists of words.
		kernel k $least <<<$'.fill 70, 4, 0xbf800000\ns_endpgm' | build "$chip" before
		# shellcheck disable=SC2086
		kernel k $shared $own <<<$'.fill 70, 4, 0xbf800000\ns_endpgm' | tee code.s | build "$chip" expected
		gcnpatch patch before -k k --asm code.s -o out
		diff <(descriptor out) <(descriptor expected)
	done <<-END
		gfx900 ieee_mode 0 dx10_clamp 0 user_sgpr_private_segment_buffer 1 user_sgpr_flat_scratch_init 1 system_sgpr_private_segment_wavefront_offset 1
		gfx950 accum_offset 24 tg_split 1 enable_private_segment 1 user_sgpr_kernarg_preload_length 2 user_sgpr_kernarg_preload_offset 3
		gfx1100 inst_pref_size 63 workgroup_processor_mode 0 memory_ordered 0 forward_progress 0 enable_private_segment 1
		gfx1250 inst_pref_size 255 named_barrier_count 4 round_robin_scheduling 1 user_sgpr_count 32 enable_private_segment 1
	END
}

@test "a block with few directives changes those alone, in the metadata too" {
	{ gcnpatch disasm in/default.hsaco -k first && kernel first group_segment_fixed_size 16384 </dev/null |
		sed -n '/amdhsa/p'; } >code.s
	run -0 gcnpatch patch in/default.hsaco -k first --asm code.s -o out
	[[ $output == *"these stay:"*".amdhsa_user_sgpr_kernarg_segment_ptr 1"* ]]
	run -1 gcnpatch diff in/default.hsaco out
	[[ $output == "gfx900 first: same code"*", 0 -> 16384 bytes of LDS" ]]
	[[ $(llvm-readelf --notes out) == *".group_segment_fixed_size: 16384"* ]]
	sed -i '/amdhsa_kernel first/a .amdhsa_user_sgpr_dispatch_ptr 1' code.s
	run -0 gcnpatch patch in/default.hsaco -k first --asm code.s -o out
	[[ $output == *"these are gone:"*".amdhsa_user_sgpr_kernarg_segment_ptr 1"* ]]
	rm out
	refuses "has no descriptor" patch in/catalyst.bin -k first --asm <(kernel first <<<s_endpgm) -o out
}

@test "the text's metadata is taken over, and diff names other settings" {
	{ kernel k <<<s_endpgm && metadata vgpr_count 8 sgpr_count 16 max_flat_workgroup_size 256; } >k.s
	build gfx900 before <k.s
	sed 's/size: 256/size: 128/; s/group_segment_fixed_size: 0/group_segment_fixed_size: 512/
		/amdhsa_kernel k/a .amdhsa_ieee_mode 0' k.s | gcnpatch patch before -k k --asm - -o out
	[[ $(llvm-readelf --notes out) == *".max_flat_workgroup_size: 128"* ]]
	run -1 gcnpatch diff before out
	[[ $output == "gfx900 k: same code, 0 -> 512 bytes of LDS, 1 -> 0 .amdhsa_ieee_mode" ]]
}

@test "--lds and --scratch set every copy, within what the chip has" {
	for file in in/v?.hsaco; do
		gcnpatch patch "$file" -k first --lds 4096 --scratch 32 -o set
		[[ $(gcnpatch list set -k first) == *" first (LDS 4096, scratch 32)" ]]
		[[ $(field set lds_size) == 4096 && $(field set scratch_size) == 32 ]]
		# In v2, LLVM reads the header.
		{ llvm-readelf --notes set && llvm-objdump -d --mcpu=gfx900 set; } >notes
		grep -qE '(group_segment_fixed_size|GroupSegmentFixedSize): +4096$' notes
		grep -qE '(private_segment_fixed_size|PrivateSegmentFixedSize): +32$' notes
		diff <(reached "$file") <(reached set)
		gcnpatch patch set -k first --lds 0 -o unset
		[[ $(field unset lds_size) == 0 ]]
	done
	run -1 gcnpatch diff "$file" set
	[[ $output == *"0 -> 32 bytes of scratch, 0 -> 1 .amdhsa_system_sgpr_private_segment_wavefront_offset"* ]]
	refuses "the chip allows 65536" patch in/default.hsaco -k first --lds 65540 -o out
	refuses "only in ROCm code objects" patch in/catalyst.bin -k first --lds 16 -o out
}

@test "code may use all that the descriptor allocates, and all that the old code used" {
	# The metadata says less than the descriptor, and the code needs more than either.
	{ kernel k <<<$'v_mov_b32 v20, 0\ns_mov_b32 s40, 0\ns_endpgm' &&
		metadata vgpr_count 2 sgpr_count 2 max_flat_workgroup_size 256; } | build gfx900 before
	gcnpatch disasm before | sed '/s_endpgm/i s_nop 0' >code.s
	run -0 gcnpatch patch before -k k --asm code.s --grow -o same
	[[ -z $output ]]
	refuses "needs 22 VGPRs" patch before -k k --asm <(sed s/v20/v21/ code.s) --grow -o out
	echo s_endpgm | gcnpatch patch before -k k --asm - -o small
	printf 'v_mov_b32 v7, 0\ns_endpgm\n' | gcnpatch patch small -k k --asm - -o allocated
	refuses "needs 8 VGPRs" patch allocated -k k -o out \
		--asm <(kernel k next_free_vgpr 4 <<<$'v_mov_b32 v7, 0\ns_endpgm')
}

@test "VGPRs may overlap the AGPRs only where they did, and advice never crowds out the work-group" {
	{ kernel k next_free_vgpr 256 accum_offset 160 <<<$'v_accvgpr_write_b32 a75, v235\ns_endpgm' &&
		metadata vgpr_count 256 sgpr_count 16 max_flat_workgroup_size 512 reqd_workgroup_size '[128, 4, 1]'; } |
		build gfx90a before
	run -0 gcnpatch patch before -k k --grow -o same --asm <(printf 's_nop 0\nv_accvgpr_write_b32 a95, v255\ns_endpgm\n')
	[[ -z $output && $(descriptor same) == "$(descriptor before)" ]]
	refuses "needs 97 AGPRs*no room for its work-groups of 512" patch before -k k -o out \
		--asm <(printf 'v_accvgpr_write_b32 a96, v0\ns_endpgm\n')
	refuses "with 336 vector registers*at most 256*requires 512" patch before -k k --vgprs 236 -o out
	refuses "requires work-groups of 512" patch before -k k --workgroup-size 256 -o out

	echo s_endpgm | gcnpatch patch before -k k --asm - -o plain
	printf 'v_mov_b32 v235, 0\ns_endpgm\n' | gcnpatch patch plain -k k --asm - -o no-agprs
	refuses "needs 236 VGPRs" patch plain -k k --asm <(printf 'v_accvgpr_write_b32 a75, v235\ns_endpgm\n') -o out
}

@test "the largest work-group for a count of registers is the one that LLVM's budget has" {
	with_new_llvm
	for chip in gfx803 gfx942 gfx1010 gfx1030 gfx1100 gfx1250; do
		# With values for 300 registers, the compiler takes all that such a work-group leaves it.
		"$NEW_LLVM_BIN/llc" -mtriple=amdgcn-amd-amdhsa -mcpu=$chip --amdhsa-code-object-version=4 \
			-filetype=obj -o object <<-END
				define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,1024" {
					%v = load volatile <300 x i32>, ptr addrspace(1) %p
					store volatile <300 x i32> %v, ptr addrspace(1) %p
					ret void
				}
			END
		read -r vgprs agprs < <(field object 'vgprs, .[0].agprs' | xargs)
		if ((agprs)); then
			refuses "allows 1024" patch object -k k --agprs $((agprs + 1)) -o out
		elif ((vgprs < 256)); then
			refuses "allows 1024" patch object -k k --vgprs $((vgprs + 1)) -o out
		fi
		kernel k accum_offset 8 <<<s_endpgm | sed "$([[ $chip == gfx942 ]] || echo /accum/d)" |
			build $chip small
		run -0 gcnpatch patch small -k k --vgprs $((vgprs + agprs)) -o raised
		[[ -z $output ]]
	done
}

@test "following the advice gives a kernel that can be launched" {
	printf 'v_mov_b32 v99, 0\ns_endpgm\n' >code.s
	refuses "add --vgprs 100 --workgroup-size 512" patch in/default.hsaco -k first --asm code.s -o out
	gcnpatch patch in/default.hsaco -k first --asm code.s --vgprs 100 --workgroup-size 512 -o out
	[[ $(llvm-readelf --notes out) == *".max_flat_workgroup_size: 512"* ]]
}

@test "a scaled matrix instruction is one line, with its registers checked and its bits kept" {
	with_new_llvm
	kernel k accum_offset 8 <<<$'.fill 12, 4, 0xbf800000\ns_endpgm' | build gfx950 small
	text='v_mfma_scale_f32_16x16x128_f8f6f4 a[200:203], v[4:7], v[4:7], a[200:203], v1, v2 op_sel_hi:[0,0,0] cbsz:4 blgp:4'
	refuses "needs 204 AGPRs" patch small -k k --asm <(printf '%s\ns_endpgm\n' "$text") -o out

	# As another assembler writes them, with bits that LLVM's text leaves out.
	words d3ac6000 00020501 d3ad8cc8 87220904 d3ac2000 00020501 d3ad8cc8 87220904 bf810000 >code
	gcnpatch patch small -k k --code code --agprs 204 -o scaled
	gcnpatch disasm scaled >code.s
	[[ $(grep -cF $'\t'"$text" code.s) == 2 ]]
	gcnpatch patch scaled -k k --asm code.s -o - | cmp - scaled

	kernel k next_free_vgpr 128 <<<$'.long 0xcc352000, 0x0002a55c, 0xcc880064, 0x1a021108\ns_endpgm' |
		build gfx1250 wmma
	gcnpatch disasm wmma >code.s
	grep -q $'\tv_wmma_scale_f32_32x16x128_f4 v.100:115.' code.s
	gcnpatch patch wmma -k k --asm code.s -o - | cmp - wmma
}

@test "gfx1250's upper VGPRs count" {
	with_new_llvm
	kernel k next_free_vgpr 272 <<<$'s_nop 0\ns_nop 0\ns_nop 0\ns_endpgm' | build gfx1250 before
	[[ $(field before vgprs) == 272 ]]
	printf 's_set_vgpr_msb 0x40\nv_add_f32 v15, v200, v201\ns_endpgm\n' >code.s
	gcnpatch patch before -k k --asm code.s -o fits
	sed -i s/0x40/0x48/ code.s
	refuses "needs 714 VGPRs" patch before -k k --asm code.s -o out
	gcnpatch patch before -k k --asm code.s --vgprs 714 -o out
	[[ $(field out vgprs) == 720 ]]
}
