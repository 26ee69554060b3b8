# What every file of tests loads. CTest sets BPFLINES_BIN and BPFLINES_BUILD.
# shellcheck disable=SC2154 # bats sets status, output and stderr.
bats_require_minimum_version 1.5.0

# A sanitizer's report must not pass for an ordinary failure.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99
export BPFLINES=$BPFLINES_BIN/bpflines-sanitized
export DATA=$BATS_TEST_DIRNAME/../data

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# fake FILE [WORD...]: writes the demo recording; support/fake.c has the words.
fake() {
	"$BPFLINES_BIN/bpflines-fake" "${@:2}" >"$1"
}

# exits STATUS ARGUMENT...: runs bpflines, and leaves $output and $stderr.
exits() {
	run --separate-stderr "-$1" "$BPFLINES" "${@:2}"
}

ok() {
	exits 0 "$@"
}

# prints: the output is what standard input has.
prints() {
	diff - <(echo "$output")
}

# says TEXT...: standard error has each.
says() {
	local text
	for text; do
		[[ $stderr == *"$text"* ]] || { echo "no '$text' in: $stderr" && return 1; }
	done
}

# gives FILTER: jq makes of the output what standard input has.
gives() {
	diff - <(jq -r "$1" <<<"$output")
}
