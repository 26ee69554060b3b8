#!/usr/bin/env bats
# disasm and --asm.
load helpers

@test "listings assemble to the same bytes" {
	for file in opencl2-hsa.bin default.hsaco; do
		"$BATS_TEST_DIRNAME/round-trip" in/$file
	done
	for target in gfx1030 gfx90a:xnack+; do
		gcnpatch disasm in/bundle.hipfb -k caller -t $target -o code.s
		gcnpatch patch in/bundle.hipfb -k caller -t $target --asm code.s -o - | cmp - in/bundle.hipfb
	done
}

@test "bytes that no text gives back survive as .long" {
	# s_mov_b32 s0, with 0 as a literal; no instruction; the marker between answers; s_endpgm
	for case in "catalyst.bin be8003ff" "default.hsaco be8000ff"; do
		words "${case#* }" 00000000 ffffffff 00000001 bf807a5b bf810000 >code
		run -0 gcnpatch patch "in/${case% *}" -k first --code code -o odd
		[[ $output == *"0xffffffff at offset 0x8 starts no known instruction"* ]]
		gcnpatch disasm odd -k first >code.s
		grep -q '\.long 0xffffffff, 0x00000001 .*not an instruction' code.s
		gcnpatch patch "in/${case% *}" -k first --asm code.s -o - | cmp - odd
	done
}

@test "an instruction that crashes LLVM becomes .long, and the rest keep their text" {
	cat >crashing-mc <<-END
		#!/bin/sh
		cat >input
		if grep -q '^.0 0 129 191' input; then kill -SEGV \$\$; fi
		exec llvm-mc "\$@" <input
	END
	chmod +x crashing-mc
	GCNPATCH_LLVM_MC=./crashing-mc run -0 gcnpatch disasm in/by-hand.hsaco -k first
	[[ $output == *"s_mov_b32 s0, 1"*".long 0xbf810000"* ]]
}

@test "labels keep branches and references right when lines are added" {
	gcnpatch disasm in/default.hsaco -k lookup | sed 's/.*s_getpc_b64.*/.fill 50, 4, 0xbf800000\n&/' >code.s
	run -0 gcnpatch patch in/default.hsaco -k lookup --asm code.s --grow -o out
	[[ $output != *corrected* ]]
	diff <(reached in/default.hsaco) <(reached out)

	gcnpatch disasm in/catalyst.bin -k first | sed 's/.*s_sub_u32.*/s_nop 0\n&/' >code.s
	gcnpatch patch in/catalyst.bin -k first --asm code.s --grow -o out
	[[ $(gcnpatch disasm out -k first) == *$'.L1:\n\tv_add_f32'*s_nop*"s_cbranch_scc0 .L1 "* ]]
}

@test "a long branch stays inside its kernel" {
	cat >code.s <<-'END'
		s_getpc_b64 s[0:1]
		pc: s_add_u32 s0, s0, (far-pc)&0xffffffff
		s_addc_u32 s1, s1, (far-pc)>>32
		s_setpc_b64 s[0:1]
		.fill 100, 4, 0xbf800000
		far: s_mov_b32 s1, 7
	END
	refuses "runs off its end" patch in/default.hsaco -k first --asm code.s --grow -o out
	echo s_endpgm >>code.s
	gcnpatch patch in/default.hsaco -k first --asm code.s --grow -o out
	[[ $(gcnpatch disasm out -k first) == *$'.L1:\n\ts_mov_b32 s1, 7'*".set .Lto1, .L1" ]]
}

@test "text as editors save it gives the same code" {
	{ printf '\xef\xbb\xbf' && gcnpatch disasm in/default.hsaco -k first | sed 's/\t/    /; s/$/\r\n\r/'; } |
		gcnpatch patch in/default.hsaco -k first --asm - -o - | cmp - in/default.hsaco
}

@test "bad text gets its file and line, or the cause" {
	printf 's_nop 0\nv_bogus v0\n' >bad.s
	refuses "bad.s:2:1: error" patch in/default.hsaco -k first --asm bad.s -o out
	printf 's_add_u32 s0, s0, table@rel32@lo+4\ns_endpgm\n' >bad.s
	refuses "refers to table" patch in/default.hsaco -k first --asm bad.s -o out
	gcnpatch disasm in/catalyst.bin >bad.s
	refuses "several kernels" patch in/catalyst.bin -k first --asm bad.s -o out
	refuses "goes with --code" patch in/catalyst.bin -k first --asm in/catalyst.bin -o out
}

@test "gfx6 needs no LLVM, and later chips say that they do" {
	# Literals of -16, 65, 4.0 and 3.0: two of them have inline constants.
	words be8003ff fffffff0 be8003ff 00000041 be8003ff 40800000 be8003ff 40400000 bf810000 >code
	gcnpatch patch in/catalyst.bin -k first --code code --grow -o literals
	diff <(gcnpatch disasm literals) <(without_llvm gcnpatch disasm literals)
	without_llvm refuses "install LLVM" disasm in/default.hsaco -o out
}

@test "the gfx6 and gfx7 tables have every mnemonic that LLVM assembles for them" {
	library=$(ldd "$LLVM_BIN/llvm-mc" | awk '/libLLVM/ { print $3 }')
	[[ -n $library ]] || skip "this llvm-mc has no libLLVM to take names from"
	# Suffixes and _co_ spell the opcodes of other mnemonics.
	LC_ALL=C grep -aoP '(?<![a-z_])([sv]|ds|t?buffer|image|flat)_[a-z0-9_]++' "$library" |
		grep -vE '_(e32|e64|dpp|sdwa|g16|pad_s_nop)$|^v_(add|sub|subrev)_co_u32$' | sort -u >names
	for case in "gfx600 GFX7_ONLY" "gfx704 GFX6_ONLY"; do
		llvm-mc -triple=amdgcn -mcpu="${case% *}" names 2>errors >/dev/null || true
		awk -F: '/error: (instruction not supported|invalid instruction)/ { print $2 }' errors >refused
		awk 'NR == FNR { refused[$1]; next } !(FNR in refused)' refused names >assembled
		awk -F', ' "/^OP/ && !/${case#* }/ && \$3 != \"exp\" { print \$3 }" \
			"$BATS_TEST_DIRNAME"/../src/isa/gfx6/*.def | sort | diff assembled -
	done
}
