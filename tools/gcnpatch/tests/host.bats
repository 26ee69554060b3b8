#!/usr/bin/env bats
# Code in a host's data, large files, and running out of memory or readers.
load helpers

# embed LIBRARY FILE...: each file is an array of the library, at an odd address.
embed() {
	local file
	for file in "${@:2}"; do
		printf '.data\n.ascii "\\177ELF, CCOB"\n.incbin "%s"\n' "$file"
	done | cc -shared -x assembler -Wl,-z,noexecstack - -x none in/host.o -o "$1"
}

@test "code objects in a host's data are found, and patched where they lie" {
	head -c 300 in/default.hsaco >damaged
	embed library damaged in/by-hand.hsaco in/ccob3.hipfb in/default.hsaco
	[[ $(gcnpatch list --json library | jq length) == $((12 + 3 + 12 + 3)) ]]
	choice=(-k first -t gfx900 --copy 2)
	gcnpatch disasm library "${choice[@]}" | sed '/s_endpgm/i s_nop 0' >code.s
	gcnpatch patch library "${choice[@]}" --asm code.s --grow --lds 64 -o out
	[[ $(stat -c %s out) == "$(stat -c %s library)" ]]
	start=$(($(field out offset "${choice[@]}") - $(field in/default.hsaco offset -k first)))
	tail -c +$((start + 1)) out | head -c "$(stat -c %s in/default.hsaco)" >object
	llvm_accepts object
	diff <(reached in/default.hsaco) <(reached object)
	(($(field object size -k first) == $(field in/default.hsaco size -k first) + 4))
	rm out
	sed -i '/s_endpgm/i .fill 100, 4, 0xbf800000' code.s
	refuses "lies in the host's data" patch library "${choice[@]}" --asm code.s --grow -o out
}

@test "an embedded object is found at any offset" {
	for gap in 0 1 253 254 255 256 257 511 512 513; do
		printf '.fill %d, 1, 1\n.incbin "in/by-hand.hsaco"\n' $gap
	done | cat <(echo .data) - | cc -c -x assembler - -o object
	[[ $(gcnpatch info object | grep -c 'ROCm code object') == 10 ]]
}

@test "a large library is patched in little more address space than its size, and less memory" {
	truncate --size=64M filler
	{ cat in/bundle.hipfb && head -c 4096 /dev/zero; } >fatbin
	truncate --size=64M fatbin
	cc -shared -x assembler -Wl,-z,noexecstack - -o library <<-END
		.section .hip_fatbin, "a"
		.p2align 12
		bundle: .incbin "fatbin"
		.incbin "in/bundle.hipfb"
		.section .hipFatBinSegment, "aw"
		.quad 0x148495046, bundle, 0
		.section .lrodata, "a"
		.incbin "filler"
	END
	limit=$(($(stat -c %s library) * 12 / 10 / 1024))
	choice=(-k first -t gfx803 --copy 2)
	{ nops 3000 && gcnpatch extract library "${choice[@]}" -o -; } >code
	without_llvm prlimit --as=$((limit * 1024)) time -o peak -f %M \
		gcnpatch patch library "${choice[@]}" --code code --grow -o grown
	(($(<peak) < limit))
	gcnpatch extract grown "${choice[@]}" -o - | cmp - code
}

@test "running out of memory is a failure like any other" {
	printf '.fill 3000000, 4, 0xbf800000\ns_endpgm\n' | llvm-mc -triple=amdgcn -mcpu=gfx900 -filetype=obj -o long.o
	llvm-objcopy -O binary -j .text long.o code
	for limit in 15000 40000 90000; do
		run -1 without_llvm prlimit --as=$((limit * 1024)) \
			gcnpatch patch in/default.hsaco -k first --code code --grow -o out
		[[ $output == *"out of memory" && -z $(compgen -G 'out*') ]]
	done
}

# unread COMMAND...: its standard output is a pipe whose reader has gone.
unread() {
	mkfifo pipe
	# shellcheck disable=SC2094 # The reader is there only to let the writer open it.
	exec 7<>pipe 8>pipe 7<&-
	rm pipe
	"$@" >&8
}

@test "a closed pipe is no error" {
	grow in/default.hsaco 1 grown -k first
	for signal in --default-signal=PIPE --ignore-signal=PIPE; do
		for command in list 'list --json' info disasm 'extract -k first -o -' 'patch -k first --lds 4 -o -'; do
			# shellcheck disable=SC2086 # It is a list of words.
			run -0 unread env $signal gcnpatch $command in/default.hsaco
			[[ -z $output ]]
		done
		run -1 unread env $signal gcnpatch diff in/default.hsaco grown
		[[ -z $output ]]
	done
	run -1 bash -c 'gcnpatch list in/default.hsaco >/dev/full'
}
