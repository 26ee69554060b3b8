#!/usr/bin/env bats
# list, info, extract and diff, and what bad input gets.
load helpers

rows() {
	gcnpatch list --json "$1" | jq -r '.[] | "\(.target) \(.kernel) \(.size)"' | xargs
}

@test "list gives the size of the instructions alone" {
	[[ $(rows in/catalyst.bin) == "gfx600 first 28 gfx600 second 12" ]]
	[[ $(rows in/catalyst-il.bin) == "gfx600 first 28 gfx600 second 12" ]]
	[[ $(rows in/opencl2-stubs.bin) == "gfx704 first 28 gfx704 second 12" ]]
	[[ $(rows in/opencl2-hsa.bin) == "gfx704 first 28 gfx704 second 12" ]]
	[[ $(rows in/gallium0.bin) == "unknown first 256 unknown second 12" ]]
	[[ $(rows in/gallium1.bin) == "unknown first 256 unknown second 12" ]]
}

@test "a kernel without a size runs past labels, to the next function" {
	[[ $(rows in/by-hand.hsaco) == "gfx900 before 256 gfx900 first 8 gfx900 last 4" ]]
}

@test "extract takes the ISA, not the IL, from the offset that list gives" {
	gcnpatch extract in/catalyst-il.bin --kernel second -o code
	words d9d80010 02000000 bf810000 | cmp - code
	cmp -n 12 -i "0:$(field in/catalyst-il.bin offset -k second)" code in/catalyst-il.bin
}

@test "compressed bundles list as the bundle inside" {
	for version in 1 2 3; do
		diff <(gcnpatch list in/bundle.hipfb) <(gcnpatch list in/ccob$version.hipfb)
	done
}

@test "the public samples match their expected values" {
	local samples=${GCNPATCH_SAMPLES:-$BATS_TEST_DIRNAME/../../../../shared/samples/gcn}
	[[ -f $samples/EXPECTED.tsv ]] || skip "no samples"
	while read -r file target kernel offset size sum; do
		[[ -f $samples/$file ]] || continue
		[[ $(gcnpatch list "$samples/$file" -k "$kernel" -t "$target" | xargs) == *"KERNEL $target $offset $size $kernel" ]]
		[[ $(gcnpatch extract "$samples/$file" -k "$kernel" -t "$target" -o - | sha256sum) == "$sum  -" ]]
	done <"$samples/EXPECTED.tsv"
}

@test "info shows the nesting, the counts and which copy runs" {
	run -0 gcnpatch info in/catalyst-il.bin
	[[ $output == *"  Catalyst"*"    IR: LLVM IR"*"    CAL ELF"*"      IL: "*"      ISA: first (gfx600, wave64, 4 VGPRs, 8 SGPRs)"* ]]
	[[ $output == *"Holds: IR IL ISA"*"ISA is what runs"*"IL gains nothing"*"silently drops"* ]]
	run -0 gcnpatch info in/libhost.so
	[[ $output == *".hip_fatbin"*"offload bundle"*"(gfx1030, wave32"*"offload bundle"*"Holds: ISA"* ]]
}

@test "an unknown or ambiguous choice gets the choices" {
	refuses "no kernel is called third*first*second" extract in/catalyst.bin -k third -o out
	refuses "contain it:*lookup" extract in/bundle.hipfb -k LOOK -o out
	refuses "--target*gfx1030*gfx803" extract in/bundle.hipfb -k first -o out
	refuses "gfx90a:xnack+*gfx90a:xnack-" extract in/bundle.hipfb -k first -t gfx90a -o out
	refuses "no code for gfx900*gfx803" extract in/bundle.hipfb -k first -t gfx900 -o out
	refuses "2 copies*--copy" extract in/libhost.so -k first -t gfx803 -o out
	refuses "--target" disasm in/gallium0.bin -o out
	gcnpatch extract in/libhost.so -k first -t Fiji --copy 2 -o out
}

@test "foreign and truncated files get the cause" {
	: >empty
	head -c 30000 in/libhost.so >short
	refuses "empty: the file is empty" list empty
	refuses "short: truncated" list short
	refuses "not an AMD GPU binary" list "$BATS_TEST_FILENAME"
	refuses "without a .hip_fatbin" list "$GCNPATCH"
	refuses "No such file" list missing
	refuses "not a regular file" list .
}

@test "a hostile name stays text" {
	LC_ALL=C sed 's/_first_/_\x1b[\xff"\n_/' in/catalyst.bin >hostile.bin
	[[ $(field hostile.bin kernel) == '\x1b[\xff"\x0a' ]]
	gcnpatch disasm hostile.bin -k '\x1b[\xff"\x0a' >code.s
	gcnpatch patch hostile.bin -k $'\x1b[\xff"\n' --asm code.s -o - | cmp - hostile.bin
}

@test "diff shows changed instructions, counts and missing IR" {
	gcnpatch disasm in/catalyst.bin -k first | sed 's/v3, 1.0/v9, 2.0/' >code.s
	gcnpatch patch in/catalyst.bin -k first --asm code.s --vgprs 10 --strip-ir -o new
	run -1 gcnpatch diff in/catalyst.bin new
	[[ $output == "gfx600 first: code differs, 4 -> 10 VGPRs"*$'\n-\tv_add_f32_e32 v3, 1.0, v3\n+\tv_add_f32_e32 v9, 2.0, v3\n'*"IR: only in in/catalyst.bin" ]]
	run -0 gcnpatch diff in/bundle.hipfb in/ccob3.hipfb
	[[ -z $output ]]
	run -1 gcnpatch diff in/bundle.hipfb in/libhost.so
	[[ $output == "gfx803 first (copy 2): only in in/libhost.so" ]]
	run -2 gcnpatch diff in/bundle.hipfb missing
}

@test "mistakes on the command line exit with 2" {
	run -2 gcnpatch
	run -2 gcnpatch list --grow in/catalyst.bin
	[[ $output == *"list does not take --grow"* ]]
	run -2 gcnpatch patch in/catalyst.bin -k first -o out
	[[ $output == *"either --code or --asm"* ]]
	run -2 gcnpatch patch in/catalyst.bin -k first --code code --vgprs many -o out
	run -2 gcnpatch list in/catalyst.bin --copy 2000000
	[[ $output == *"from 1 to 1000000"* ]]
}
