#!/usr/bin/env bats
# The verbs control path, against Linux 6.12's core and its mlx5 driver.
load common

on_two_adapters() {
	timeout -k 2 300 ibweave run --adapters 2 "$@"
}

@test "limits, capabilities, the clock and handles" { on_two_adapters verbs-linux_device; }
@test "making, changing and querying QPs" { on_two_adapters verbs-linux_qp; }
@test "registration, locked memory and paging" { on_two_adapters verbs-linux_mr; }
@test "what the libraries refuse or wait for is explained" { on_two_adapters verbs-library_refusals; }
