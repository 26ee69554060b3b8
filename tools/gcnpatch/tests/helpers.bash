# What the suites share. CTest sets GCNPATCH, FIXTURES and LLVM_BIN.
# shellcheck disable=SC2154 # bats sets status and output.
bats_require_minimum_version 1.5.0

setup() {
	PATH=$(dirname "$GCNPATCH"):$LLVM_BIN:$PATH
	set -o pipefail
	cd "$BATS_TEST_TMPDIR" || return
	ln -s "$FIXTURES" in
}

without_llvm() {
	GCNPATCH_LLVM_MC=/nonexistent/llvm-mc "$@"
}

# refuses PATTERN ARGUMENT...: gcnpatch fails with such a message, and leaves no output.
refuses() {
	run -1 gcnpatch "${@:2}"
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $output == *$1* ]]
	[[ -z $(compgen -G 'out*') ]]
}

# words WORD...: machine code, from words in hexadecimal.
words() {
	local word
	for word; do
		printf '%b' "\\x${word:6:2}\\x${word:4:2}\\x${word:2:2}\\x${word:0:2}"
	done
}

nops() {
	printf '\x00\x00\x80\xbf%.0s' $(seq "$1")
}

# grow FILE NOPS OUTPUT OPTION...: puts so many s_nop before the code of the options' kernel.
# Starting llvm-mc for the register check would be most of its time.
grow() {
	{ nops "$2" && gcnpatch extract "$1" "${@:4}" -o -; } >grown.code
	without_llvm gcnpatch patch "$1" "${@:4}" --code grown.code --grow -o "$3"
}

# referrer COUNT OBJECT: an unlinked kernel "k" whose references reach successive words of a table.
referrer() {
	llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj --defsym=COUNT="$1" \
		"$BATS_TEST_DIRNAME/fixtures/referrer.s" -o "$2"
}

# field FILE NAME OPTION...: from the list's row for the options' kernel.
field() {
	gcnpatch list --json "$1" "${@:3}" | jq -r ".[0].$2"
}

# reached OBJECT: for each reference in a linked code object, its function and what it reaches,
# by LLVM's account: a section, and the nearest symbol in it.
reached() {
	local address function low high name size start symbols sections
	symbols=$(llvm-nm -n --defined-only "$1")
	sections=$(llvm-objdump -h "$1" | awk '$1 ~ /^[0-9]+$/ && $2 ~ /^\./ { print $2, $3, $4 }')
	while read -r function address low high; do
		address=$((0x$address + 4 + (0x$high << 32 | 0x$low)))
		while read -r name size start; do
			((0x$start && address >= 0x$start && address < 0x$start + 0x$size)) || continue
			echo "$function $name" "$(grep "^0*$(printf %x $address) " <<<"$symbols" | cut -d ' ' -f 3)"
		done <<<"$sections"
	done < <(llvm-objdump -d --mcpu=gfx900 "$1" | awk '
		/^[0-9a-f]+ </ { name = $2 }
		/s_getpc_b64/ { at = $(NF - 1); sub(":", "", at) }
		at && /s_add_u32/ { low = $NF }
		at && /s_addc_u32/ { print name, at, low, $NF; at = "" }')
}

# entries_are_right OBJECT: each descriptor's distance leads to its kernel.
entries_are_right() {
	local address name distance symbols count=0
	symbols=$(llvm-nm --defined-only "$1")
	while read -r address _ name; do
		# Descriptors lie in the first segment, where addresses are offsets.
		distance=$(od -An -t d8 -j $((0x$address + 16)) -N 8 "$1")
		grep -q "^0*$(printf %x $((0x$address + distance))) . ${name%.kd}$" <<<"$symbols"
		count=$((count + 1))
	done < <(grep '\.kd$' <<<"$symbols")
	((count))
}

# llvm_accepts OBJECT: without a word on the standard error.
llvm_accepts() {
	llvm-readelf --all "$1" >/dev/null 2>complaints
	llvm-objdump -d --mcpu=gfx900 "$1" >/dev/null 2>>complaints
	diff /dev/null complaints
}

# only_changed OLD NEW KERNEL: all other kernels are intact but for rebased references.
only_changed() {
	run -1 without_llvm gcnpatch diff "$1" "$2"
	[[ $(grep '^gfx' <<<"$output" | grep -v 'same code but for rebased references$') == \
		"$3: code differs, "+([0-9])" -> "+([0-9])" bytes" ]]
}

# with_new_llvm: from here on, the test uses an LLVM that knows gfx950 and gfx1250.
with_new_llvm() {
	export GCNPATCH_LLVM_MC=$NEW_LLVM_BIN/llvm-mc
}

# kernel NAME [DIRECTIVE VALUE...] <CODE: the text of a kernel with its descriptor.
kernel() {
	local name=$1
	local -A directives=([next_free_vgpr]=8 [next_free_sgpr]=16)
	for (( ; $# > 2; )); do
		directives[$2]=$3
		shift 2
	done
	printf '.text\n.globl %s\n.protected %s\n.p2align 8\n.type %s,@function\n%s:\n' "$name"{,,,}
	cat
	printf '.size %s, .-%s\n.rodata\n.p2align 6\n.amdhsa_kernel %s\n' "$name"{,,}
	for name in "${!directives[@]}"; do
		echo ".amdhsa_$name ${directives[$name]}"
	done
	printf '.end_amdhsa_kernel\n.text\n'
}

# build CHIP OUTPUT <TEXT: a linked code object.
build() {
	"$GCNPATCH_LLVM_MC" -triple=amdgcn-amd-amdhsa -mcpu="$1" --amdhsa-code-object-version=4 \
		-filetype=obj -o "$2.o"
	ld.lld -shared "$2.o" -o "$2"
}

# same_code A B: LLVM sees the same instructions in both objects, with the same targets.
same_code() {
	diff <(instructions "$1") <(instructions "$2")
}

instructions() {
	"$NEW_LLVM_BIN/llvm-objdump" -d "$1" | sed -n 's,^\t\(.*\)//.*,\1,p' | sed 's/ *$//' |
		grep -vx 's_nop 0\|s_code_end'
}
