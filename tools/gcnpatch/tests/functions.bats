#!/usr/bin/env bats
# Functions that are not kernels, and a compiler's text.
load helpers

HELPER=_ZL6helperj

# compile OUTPUT SED [OPTION...]: the text of the fixtures' source, after an edit.
compile() {
	sed "$2" "$BATS_TEST_DIRNAME/fixtures/kernels.hip" |
		clang -x hip -O2 -nogpuinc -nogpulib -w --cuda-device-only --no-gpu-bundle-output \
			--offload-arch=gfx900 -S -o "$1" "${@:3}" -
}

@test "a function is listed on request, and found by its name" {
	[[ $(gcnpatch list in/default.hsaco) != *helper* ]]
	[[ $(gcnpatch list --all in/default.hsaco) == *"$HELPER (function)" ]]
	[[ $(field in/default.hsaco function -k $HELPER) == true ]]
	[[ $(gcnpatch disasm --all in/default.hsaco) == *"; function $HELPER for gfx900"* ]]
	refuses "contain it:*$HELPER" extract in/default.hsaco -k helper -o out
}

@test "a function grows, and its callers still reach it" {
	gcnpatch disasm in/default.hsaco -k $HELPER >code.s
	gcnpatch patch in/default.hsaco -k $HELPER --asm code.s -o - | cmp - in/default.hsaco
	sed -i '/s_setpc/i .fill 100, 4, 0xbf800000' code.s
	gcnpatch patch in/default.hsaco -k $HELPER --asm code.s --grow -o out
	only_changed in/default.hsaco out "gfx900 $HELPER"
	llvm_accepts out
	entries_are_right out
	diff <(reached in/default.hsaco) <(reached out)
}

@test "a function's registers are judged by the kernels that call it" {
	printf 'v_mov_b32 v30, 0\ns_setpc_b64 s[30:31]\n' >code.s
	refuses "needs 31 VGPRs, but caller, which may call it*--vgprs 31" \
		patch in/default.hsaco -k $HELPER --asm code.s -o out
	refuses "no counts or sizes of its own" patch in/default.hsaco -k $HELPER --vgprs 31 -o out
	gcnpatch patch in/default.hsaco -k caller --vgprs 31 -o raised
	run -0 gcnpatch patch raised -k $HELPER --asm code.s -o out
	[[ $output == *"its callers may keep values in those"* ]]
}

@test "each function of a compiler's text gives the file back" {
	compile code.s ''
	llvm-strip in/default.hsaco -o stripped
	for file in in/default.hsaco in/unlinked.hsaco stripped; do
		for name in first lookup caller $HELPER; do
			[[ $file == stripped && $name == "$HELPER" ]] && continue
			gcnpatch patch $file -k "$name" --asm code.s -o - 2>warnings | cmp - $file
			diff /dev/null warnings
		done
	done
	compile code.s '' --offload-arch=gfx90a:xnack+ --no-offload-arch=gfx900
	gcnpatch patch in/bundle.hipfb -k lookup -t gfx90a:xnack+ --asm code.s -o - | cmp - in/bundle.hipfb
}

@test "an edited source reaches the file's data and functions, and brings its own resources" {
	compile code.s 's/helper(out\[LANE\])/helper(out[LANE]) + squares[out[9] \& 7] + counter + shared[LANE]/
		s/^KERNEL caller.*{/& static __attribute__((shared)) volatile unsigned shared[64];/'
	gcnpatch patch in/default.hsaco -k caller --asm code.s --grow -o out
	llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj code.s -o expected.o
	ld.lld -shared expected.o -o expected
	diff <(reached expected) <(reached out)
	[[ $(reached out) == *"caller"*squares* && $(field out lds_size -k caller) == 256 ]]
	diff <(llvm-readelf --notes expected) <(llvm-readelf --notes out)
}

@test "what the text changes outside its function is never dropped in silence" {
	compile code.s s/0x01000193u/0x01000195u/
	refuses "refers to $HELPER, whose code there differs" patch in/default.hsaco -k caller --asm code.s -o out
	run -0 gcnpatch patch in/default.hsaco -k first --asm code.s -o other
	[[ $output == *"also has other code for $HELPER"* ]]
	gcnpatch patch in/default.hsaco -k $HELPER --asm code.s -o helped
	gcnpatch patch helped -k caller --asm code.s -o - | cmp - helped

	compile code.s 's/36, 49/36, 50/'
	refuses "squares, whose contents there differ" patch in/default.hsaco -k lookup --asm code.s -o out
	compile code.s s/counter/total/g
	refuses "total, which the file does not have" patch in/default.hsaco -k lookup --asm code.s -o out
	refuses "the same symbols" patch in/unlinked.hsaco -k lookup --asm code.s -o out
	refuses "functions, and none is called second" patch in/catalyst.bin -k second -o out \
		--asm <(kernel a <<<s_endpgm && kernel b <<<s_endpgm)
}

@test "a distance that the assembler worked out is that of the file's layout" {
	sed '/^\tkernel first/,/^inside/d' "$BATS_TEST_DIRNAME/fixtures/by_hand.s" >code.s
	run -0 gcnpatch patch in/by-hand.hsaco -k before --asm code.s -o out
	cmp -n 8 <(gcnpatch extract out -k before -o -) <(gcnpatch extract in/by-hand.hsaco -k before -o -)
}
