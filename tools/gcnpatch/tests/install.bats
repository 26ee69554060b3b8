#!/usr/bin/env bats
# What an installation offers, after it has been moved.
load helpers

@test "the README's program builds against the installed library, and patches" {
	cmake --install "$BUILD_DIR" --prefix "$PWD/staged" >/dev/null
	mv staged moved
	PKG_CONFIG_PATH=$(dirname "$(find moved -name gcnpatch.pc)")
	export PKG_CONFIG_PATH
	# shellcheck disable=SC2016 # The backticks are Markdown's.
	sed -n '/^```c$/,/^```$/{/^```/!p}' "$BATS_TEST_DIRNAME/../README.md" >example.c
	read -ra flags < <(pkg-config --cflags --libs gcnpatch)
	cc -Wall -Wextra -Werror example.c "${flags[@]}" -o example
	LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. ./example in/catalyst.bin second >out
	moved/bin/gcnpatch extract out -k second -o - | cmp - <(words bf810000 && nops 2)
	run -1 grep -v ' gcnpatch_\| GCNPATCH_' <(llvm-nm -D --defined-only "$PKG_CONFIG_PATH/../libgcnpatch.so")
}

@test "completion offers the file's kernels" {
	# shellcheck source=../data/gcnpatch.bash
	source "$BATS_TEST_DIRNAME/../data/gcnpatch.bash"
	COMP_WORDS=(gcnpatch extract in/catalyst.bin --kernel s) COMP_CWORD=4
	_gcnpatch
	[[ ${COMPREPLY[*]} == second ]]
}

@test "the manual's worked example prints what the manual says" {
	sed -n '/^# EXAMPLE/,/^# [A-Z ]*$/p' "$BATS_TEST_DIRNAME/../gcnpatch.1.scd" |
		awk '/^```/ { inside = !inside; next } inside' >session
	cp in/catalyst.bin app.bin
	grep '^\$ ' session | while read -r line; do
		echo "$line"
		bash -c "${line#$ }" 2>&1 || true
	done | diff -b session -
}
