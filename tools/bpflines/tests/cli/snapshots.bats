#!/usr/bin/env bats
# Snapshots as files. kernel.bats takes them from the kernel.

load common

@test "a version 1 snapshot still opens, whole" {
	ok list --json --lines "$DATA/version-1.snapshot"
	gives '.[] | (del(.lines) | tojson), (.lines[] | map(.) | @tsv)' <"$DATA/version-1.txt"
	ok annotate "$DATA/version-1.snapshot"
	[[ $output == *'hash += scramble(hash, divisor);'* ]]
}

@test "a snapshot of a recording has its programs, in a file for its owner alone" {
	fake perf.data successor swapped
	ok snapshot --from perf.data -o programs
	[[ $(stat -c %a programs) == 600 ]]
	ok list --json --lines programs
	gives '.[] | "\(.id) \(.program) \(.address) \(.lines | length)"' <<-END
		7 classify_incoming_packet 0xffffffffc0001000 9
		8 successor 0xffffffffc0001000 9
	END
	"$BPFLINES" snapshot --from programs -o - | cmp - programs
}

@test "a failure leaves the old file, and success keeps a link to it" {
	fake perf.data
	echo old >programs
	ln -s programs link
	run -1 bash -c "trap '' XFSZ; ulimit -f 1; '$BPFLINES' snapshot --from '$DATA/version-1.snapshot' -o link"
	[[ $output == *"File too large"* && $(<programs) == old && $(echo programs*) == programs ]]
	ok snapshot --from perf.data -o link
	[[ -L link && $(head -c 8 programs) == BPFLINES ]]
}

@test "a snapshot does not replace the recording that it is from" {
	fake perf.data
	cp perf.data before
	exits 2 snapshot --from perf.data -o ./perf.data
	says "samples would be lost"
	cmp before perf.data
	fake programs snapshot
	ok snapshot --from programs -o programs
}

@test "a later version is refused, and a truncated snapshot gives what it holds" {
	fake programs snapshot
	head -c -10 programs >short
	ok list --json short
	gives '.[].id' <<<7
	says truncated
	printf '\2\2\2\2' | dd of=programs bs=1 seek=12 conv=notrunc status=none
	exits 1 list programs
	says "offset 12" "newer bpflines"
}
