#!/usr/bin/env bats
# Verbs, against Linux 6.12's core and its mlx5 driver.
load common

on_two_adapters() {
	timeout -k 2 300 ibweave run --adapters 2 "$@"
}

@test "limits, capabilities, the clock and handles" { on_two_adapters verbs-linux_device; }
@test "making, changing and querying QPs" { on_two_adapters verbs-linux_qp; }
@test "registration, locked memory and paging" { on_two_adapters verbs-linux_mr; }
@test "what the libraries refuse or wait for is explained" { on_two_adapters verbs-library_refusals; }
@test "so are the posts that libmlx5 refuses" { on_two_adapters verbs-post_refusals; }
@test "windows, data in completions, counters and GIDs" { on_two_adapters verbs-linux_transport; }

@test "a full queue is recorded once and fails no run, but a request that can never fit does" {
	ibweave up --adapters 2
	timeout -k 2 300 ibweave run --fail-on-error verbs-post_refusals 'full_*'
	ibweave explain --json | holds 'length == 5 and all(.kind == "full" and .count == 1)'
	run -1 timeout -k 2 300 ibweave run --fail-on-error verbs-post_refusals 'a_request_*'
	[[ $output == *'the run had 2 errors'* ]]
}

@test "a reply completes after the send that it answers, but not always under --strict" {
	on_two_adapters verbs-reply_order never
	on_two_adapters --strict verbs-reply_order sometimes
}
