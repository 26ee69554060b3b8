#!/usr/bin/env bats
# Patching in place, the checks, register counts and the IR.
load helpers

# refuses_code PATTERN WORD...
refuses_code() {
	words "${@:2}" >code
	refuses "$1" patch in/default.hsaco -k first --code code -o out
}

# own FILE OPTION...: patches the first kernel with its own code.
own() {
	gcnpatch extract "$1" -k first ${target:+-t "$target"} -o - >own.code
	without_llvm gcnpatch patch "$1" -k first ${target:+-t "$target"} --code own.code "${@:2}"
}

@test "shorter code is padded with s_nop, and no other byte changes" {
	words bf810000 >code
	gcnpatch patch in/libhost.so -k first -t gfx1030 --code code -o out
	offset=$(field out offset -k first -t gfx1030)
	size=$(field out size -k first -t gfx1030)
	{
		head -c "$offset" in/libhost.so && cat code && nops $((size / 4 - 1))
		tail -c +$((offset + size + 1)) in/libhost.so
	} | cmp - out
	[[ -x out ]]
}

@test "a kernel's own code gives an identical file, compressed or not" {
	for file in bundle.hipfb ccob1.hipfb ccob3.hipfb host.o libhost.so; do
		target=gfx1030 own in/$file -o - | cmp - in/$file
	done
	own in/gallium1.bin -o - | cmp - in/gallium1.bin
}

@test "longer code is refused with both sizes" {
	{ nops 9 && words bf810000; } >code
	refuses "40 bytes*28*--grow" patch in/catalyst.bin -k first --code code -o out
}

@test "code that is not sound is refused" {
	refuses_code "empty"
	refuses_code "not whole instructions" bf810000 be8000ff
	refuses_code "runs off its end" bf800000
	refuses_code "runs off its end" be8000ff bf810000          # s_endpgm as a literal
	refuses_code "runs off its end" bf840001 bf810000 bf800000 # a branch past s_endpgm
	refuses_code "byte 24, outside" bf820005 bf810000
	refuses_code "byte -4, outside" bf82fffe bf810000
	refuses_code "middle of an instruction" bf820001 be8000ff bf810000 bf810000
	gcnpatch disasm in/default.hsaco -k first -o code.s
	refuses "is text*--asm" patch in/default.hsaco -k first --code code.s -o out
	refuses "is an ELF file" patch in/default.hsaco -k first --code in/unlinked.hsaco -o out
}

@test "code may end in a backward branch" {
	words bf840001 bf810000 bf82fffd >code
	gcnpatch patch in/default.hsaco -k first --code code -o out
}

@test "more registers than the kernel declares are refused" {
	refuses_code "needs 41 VGPRs*--vgprs 41" 7e500280 bf810000          # v_mov_b32 v40, 0
	refuses_code "needs 48 SGPRs" c00e0a00 00000000 bf810000            # s_load_dwordx8 s[40:47]
	refuses_code "needs 43 SGPRs (41, and 2 for VCC" bea8006a bf810000  # s_mov_b32 s40, vcc_lo
	gcnpatch patch in/default.hsaco -k first --code code --sgprs 43 -o raised
	refuses "only raised" patch raised -k first --code code --sgprs 42 -o out
	refuses "allows 256" patch raised -k first --code code --vgprs 257 -o out
}

@test "registers are checked without LLVM too" {
	without_llvm refuses_code "only partly checked*needs 41 VGPRs" 7e500280 bf810000
	words d9d80010 03000000 bf810000 >code # ds_read_b64 v[3:4]
	without_llvm refuses "needs 5 VGPRs" patch in/catalyst.bin -k second --code code -o out
}

@test "--vgprs and --sgprs raise every copy in OpenCL and Mesa files" {
	for file in in/raised/*; do
		name=${file##*/}
		target=$([[ $name != gallium* ]] || echo gfx600)
		own "in/$name" --vgprs 130 --sgprs 50 -o - | cmp - "$file"
	done
}

@test "--vgprs and --sgprs raise the descriptor and the metadata, which may grow" {
	for file in in/v?.hsaco; do
		own "$file" --vgprs 130 --sgprs 100 --workgroup-size 256 -o out
		[[ $(gcnpatch info out) == *"first (gfx900, wave64, 130 VGPRs, 100 SGPRs)"* ]]
		llvm-readelf --notes out >notes
		[[ $(grep -cE '(vgpr_count|NumVGPRs): +130$|(sgpr_count|NumSGPRs): +100$' notes) == 2 ]]
		diff <(reached "$file") <(reached out)
		[[ $file == in/v2.hsaco ]] || entries_are_right out
	done
}

@test "a note that outgrows its padding moves all that follows" {
	cp in/default.hsaco 0
	step=0
	for kernel in first lookup caller; do
		gcnpatch extract $step -k $kernel -o code
		without_llvm gcnpatch patch $step -k $kernel --code code --vgprs 256 --workgroup-size 256 \
			-o $((step + 1))
		step=$((step + 1))
	done
	(($(field 3 offset) > $(field 0 offset)))
	llvm_accepts 3
	entries_are_right 3
	diff <(reached 0) <(reached 3)
}

@test "on gfx90a the accumulators stay behind the VGPRs" {
	printf 'v_accvgpr_write_b32 a5, v9\ns_endpgm\n' >code.s
	kernel=(in/bundle.hipfb -k first -t gfx90a:xnack- --asm code.s --vgprs 10 -o out)
	refuses "--agprs 6" patch "${kernel[@]}"
	gcnpatch patch "${kernel[@]}" --agprs 6
	clang-offload-bundler --unbundle --type=o --inputs=out --outputs=object \
		--targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-
	[[ $(llvm-readelf --notes object) == *".vgpr_count:     18"* ]]
	descriptor=$((0x$(llvm-nm object | awk '$3 == "first.kd" { print $1 }')))
	read -r rsrc3 rsrc1 < <(od -An -t u4 -j $((descriptor + 44)) -N 8 object)
	(((rsrc3 & 63) == 12 / 4 - 1 && (rsrc1 & 63) == 24 / 8 - 1))
}

@test "patch warns of IR, and --strip-ir removes it" {
	for file in catalyst.bin catalyst-il.bin opencl2-stubs.bin opencl2-hsa.bin; do
		run -0 own in/$file -o kept
		[[ $output == *"silently drops this patch: --strip-ir"* ]]
		run -0 own in/$file --strip-ir -o out
		[[ $output != *"IR"* ]]
		run -1 grep -c 'stands for the IR\|llvmir\|\.brig' out
		run -1 gcnpatch diff in/$file out
		[[ $output == "IR: only in in/$file" ]]
		llvm-readelf --sections --symbols out >tables 2>complaints
		diff /dev/null complaints
		run -1 grep -c __BRIG__ tables
	done
}

@test "--strip-ir removes bitcode from a bundle" {
	printf 'BC\xc0\xde and so on' >bitcode
	clang-offload-bundler --type=o --inputs=/dev/null,bitcode,in/default.hsaco --outputs=mixed \
		--targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx906,hipv4-amdgcn-amd-amdhsa--gfx900
	[[ $(gcnpatch info mixed) == *"Holds: IR ISA"* ]]
	own mixed --strip-ir -o out
	[[ $(clang-offload-bundler --list --type=o --inputs=out | sort | xargs) == hipv4*gfx900\ host-* ]]
	[[ $(gcnpatch info out) == *"Holds: ISA"* ]]
}

@test "the input is never changed, and a failed write leaves nothing" {
	cp in/libhost.so library
	ln -s library link
	words bf810000 >code
	refuses "never changed" patch library -k first -t gfx1030 --code code -o link
	cmp library in/libhost.so
	refuses "No space left" extract library -k first -t gfx1030 -o /dev/full
	GCNPATCH_LLVM_MC=/nonexistent run -1 bash -c 'trap "" XFSZ && ulimit -f 8 && exec "$@"' - \
		gcnpatch patch library -k first -t gfx1030 --code code -o out
	[[ $output == *"File too large"* && -z $(compgen -G 'out*') ]]
}
