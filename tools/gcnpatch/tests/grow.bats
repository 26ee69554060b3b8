#!/usr/bin/env bats
# --grow, in every kind of container.
load helpers

unbundle() {
	clang-offload-bundler --unbundle --type=o --inputs="$1" --outputs="$3" \
		--targets="hipv4-amdgcn-amd-amdhsa--$2"
}

@test "OpenCL and Mesa files come out as if built with the longer code" {
	for file in in/grown/*; do
		name=${file##*/}
		target=$([[ $name == opencl2* ]] && echo gfx704 || echo gfx600)
		grow "in/$name" 64 out -k first -t "$target"
		cmp out "$file"
	done
}

@test "a kernel that grows by one word keeps the next aligned" {
	for file in opencl2-hsa.bin gallium1.bin; do
		grow in/$file 1 out -k first -t gfx704
		(($(field out offset -k second) - $(field in/$file offset -k second) == 256))
		cmp <(gcnpatch extract in/$file -k second -o -) <(gcnpatch extract out -k second -o -)
	done
}

@test "references and descriptors follow in every version of code object" {
	for file in in/v?.hsaco; do
		grow "$file" 1100 out -k lookup
		gcnpatch extract out -k lookup -o code
		cmp -n 4400 code grown.code
		only_changed "$file" out "gfx900 lookup"
		llvm_accepts out
		reached out >after
		grep -q 'lookup.*squares' after
		grep -q 'caller.*helper' after
		reached "$file" | diff - after
		[[ $file == in/v2.hsaco ]] || entries_are_right out
	done
}

@test "the first and the last kernel can grow too, one after the other" {
	grow in/default.hsaco 3 once -k first
	grow once 2000 twice -k caller
	llvm_accepts twice
	entries_are_right twice
	diff <(reached in/default.hsaco) <(reached twice)
}

@test "a moved reference that lands on the next variable gets a warning" {
	referrer 2 two.o
	ld.lld -shared two.o -o two
	run -0 grow two 1 out -k k
	[[ $output == *"at offset 0x4 has the distance of the old one at 0x0, but reaches another's data"* ]]
	[[ $output == *"from offset 0x14 has moved to 0x18: its distance was corrected"* ]]
	gcnpatch disasm two | sed 's/^.Lkernel:/&\ns_nop 0/' >code.s
	run -0 gcnpatch patch two -k k --asm code.s --grow -o out
	[[ -z $output ]]
}

@test "a grown unlinked object links to the same references" {
	grow in/unlinked.hsaco 70 out -k lookup
	llvm_accepts out
	ld.lld -shared out -o linked
	entries_are_right linked
	diff <(reached in/default.hsaco) <(reached linked)
}

@test "thousands of relocations each follow their own literal" {
	referrer 5000 many.o
	grow many.o 2 out -k k
	llvm-objdump -r many.o | awk '/_REL32_/ { print "0x" $1, $2, $3 }' |
		xargs printf '%d %s %s\n' | awk '{ printf "%016x %s %s\n", $1 + 8, $2, $3 }' >expected
	[[ $(wc -l <expected) == 10000 ]]
	llvm-objdump -r out | awk '/_REL32_/ { print $1, $2, $3 }' | diff expected -
}

@test "relocations go when their literals do, and a doubtful case is refused" {
	gcnpatch disasm in/unlinked.hsaco -k lookup | sed '0,/s_addc_u32.*/s///' >code.s
	refuses "keep them all" patch in/unlinked.hsaco -k lookup --asm code.s -o out
	{ nops $(($(field in/unlinked.hsaco size -k lookup) / 4 - 1)) && words bf810000; } >code
	run -0 gcnpatch patch in/unlinked.hsaco -k lookup --code code -o out
	[[ $output == *"removed 4 relocations"* ]]
	ld.lld -shared out -o linked
	diff <(reached in/default.hsaco | grep -v lookup) <(reached linked)
}

@test "a relocation may stay in the padding, until code covers it" {
	words bf810000 >code
	gcnpatch patch in/opencl2-hsa.bin -k first --code code -o short
	offset=$(field short offset -k first)
	cmp -i $((offset + 28)) in/opencl2-hsa.bin short
	words bf800001 bf800001 bf810000 >code
	run -0 gcnpatch patch short -k first --code code -o out
	[[ $output == *"removed 1 relocations"* ]]
}

@test "a branch from another kernel across the growth follows" {
	grow in/by-hand.hsaco 5 out -k first
	shared=$((0x$(llvm-nm out | awk '$3 == "shared" { print $1 }')))
	before=$((0x$(llvm-nm out | awk '$3 == "before" { print $1 }')))
	distance=$(gcnpatch extract out -k before -o - | od -An -t d2 -N 2)
	((before + 4 + 4 * distance == shared))
	entries_are_right out
	run -1 grow in/by-hand.hsaco 40000 far -k first
	[[ $output == *"would no longer reach"* ]]
}

@test "later entries of a bundle follow" {
	for count in 1 3000; do
		grow in/bundle.hipfb $count out -k lookup -t gfx803
		only_changed in/bundle.hipfb out "gfx803 lookup"
		unbundle out gfx803 object
		entries_are_right object
		unbundle in/bundle.hipfb gfx90a:xnack- before
		unbundle out gfx90a:xnack- after
		cmp before after
	done
}

@test "a compressed bundle gets its sizes and hash" {
	grow in/bundle.hipfb 3000 plain -k lookup -t gfx803
	for version in 1 2 3; do
		grow in/ccob$version.hipfb 3000 out -k lookup -t gfx803
		gcnpatch diff plain out
	done
	tail -c +33 out | zstd -d | cmp - plain
	[[ $(od -An -t u8 -j 8 -N 16 out | xargs) == "$(stat -c %s out plain | xargs)" ]]
	[[ $(od -An -t x1 -j 24 -N 8 out | tr -d ' ') == "$(md5sum <plain | cut -c 1-16)" ]]
}

@test "a grown host library loads, and hands the runtime the new bundles" {
	grow in/libhost.so 3000 once.so -k lookup -t gfx803
	grow once.so 3000 twice.so -k first -t gfx803 --copy 2
	only_changed in/libhost.so once.so "gfx803 lookup"
	for library in once.so twice.so; do
		llvm-readelf --all $library >/dev/null 2>complaints
		diff /dev/null complaints
		LD_PRELOAD=./$library /bin/true >loaded
		gcnpatch diff $library loaded
	done
	[[ $(field twice.so offset) == "$(field once.so offset)" ]]
}

@test "a grown host library can be stripped" {
	grow in/libhost.so 3000 grown.so -k lookup -t gfx803
	for tool in strip llvm-strip; do
		$tool grown.so -o stripped.so 2>complaints
		diff /dev/null complaints
		LD_PRELOAD=./stripped.so /bin/true >loaded
		gcnpatch diff grown.so loaded
	done
}

@test "a grown host program keeps its data and its zeros, wherever the linker put them" {
	cat >main.c <<-END
		char zeros[50000], one = 1;
		int main(void)
		{
			for (int i = 0; i < sizeof(zeros); i++)
				one += zeros[i]++;
			return one != 1;
		}
	END
	# The last of these gives .bss a segment of its own.
	for option in -pie -fuse-ld=lld -Wl,-Tbss=0x800000; do
		cc $option main.c in/host.o "$BATS_TEST_DIRNAME/fixtures/runtime.c" -o program
		grow program 3000 grown -k lookup -t gfx803
		strip grown -o stripped
		for file in grown stripped; do
			./$file >loaded
			gcnpatch diff grown loaded
		done
	done
}

@test "a grown host program runs, and a grown host object links" {
	grow in/program 3000 program -k lookup -t gfx803
	./program >loaded
	only_changed in/program loaded "gfx803 lookup"

	grow in/host.o 3000 host.o -k lookup -t gfx803
	cc -shared -fPIC host.o "$BATS_TEST_DIRNAME/fixtures/runtime.c" -o linked.so
	LD_PRELOAD=./linked.so /bin/true | cmp - loaded
}
