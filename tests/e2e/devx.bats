#!/usr/bin/env bats
# DevX: the firmware's commands, and the programs that use them.
load common

on_two_adapters() {
	timeout -k 2 300 ibweave run --adapters 2 "$@"
}

loopback() {
	timeout -k 2 60 ibweave run "$@" "$BUILD/examples/devx_loopback"
}

@test "queues, their doorbells, and bad commands" { on_two_adapters verbs-devx_queues; }
@test "events and asynchronous queries" { on_two_adapters verbs-devx_events; }
@test "indirect keys, masked atomics and dumps" { on_two_adapters verbs-devx_keys; }

@test "the example needs DevX alone, on either link layer" {
	local shape
	for shape in --hosts=2 --roce; do
		run -0 loopback "$shape" --fail-on-error
		[[ $output == '"message 1000" has arrived, and the counter went from 999 to 1000' ]]
	done
}

@test "faults reach DevX's commands and its traffic, and a capture sees that" {
	run -1 loopback --fault 'call --verb mlx5dv_devx_obj_create --errno ENOMEM --after 3'
	[[ $output == *'CREATE_QP'*'Cannot allocate memory'* ]]
	run -1 loopback --fault 'drop --traffic data --after 10'
	[[ $output == *'failed with syndrome'* ]]

	require tshark
	loopback ibweave capture -w packets.pcap --
	[[ $(tshark -r packets.pcap -Y 'infiniband.bth.opcode == 20' 2>/dev/null | wc -l) == 1000 ]]
}

@test "status shows DevX's queues" {
	ibweave up
	# The example then waits for a completion that cannot come for minutes.
	ibweave fault add delay --time 600s --traffic data
	start loopback.log host1 "$BUILD/examples/devx_loopback"
	eventually status_holds 'any(.processes[]; .qps[0].devx and .qps[0].state == "RTS" and .cqs[0].devx)'
	ibweave status | grep -E 'qp .* RC, RTS, made by DevX'
}

@test "what a program leaves of DevX's objects is a leak" {
	run -1 loopback --fail-on-error --fault 'drop --traffic data'
	[[ $output == *'left 1 QP on mlx5_0 without mlx5dv_devx_obj_destroy'* ]]
	[[ $output == *'left 1 CQ on mlx5_0 without mlx5dv_devx_obj_destroy'* ]]
	[[ $output == *'on mlx5_0 without mlx5dv_devx_umem_dereg'* ]]
}
