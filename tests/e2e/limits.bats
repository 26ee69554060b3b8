#!/usr/bin/env bats
# The figures of docs/limits.md.

load common

limits() {
	timeout -k 2 380 ibweave run --hosts 1 --adapters 2 verbs-limits "$@"
}

@test "10,000 QPs, 128 processes and 16 GiB work, and sizes have limits" {
	limits
}

@test "100,000 regions and 1 GiB messages work, and each kind of object runs out at its limit" {
	require_slow
	limits 'slow_*'
}
