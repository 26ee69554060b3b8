#!/usr/bin/env bats
# The programs of tests/verbs, each on a fabric of its own.
load common

on_two_adapters() {
	timeout -k 2 300 ibweave run --adapters 2 "$@"
}

@test "transfers" { on_two_adapters verbs-transfer; }
@test "errors on both sides" { on_two_adapters verbs-errors; }
@test "QP states" { on_two_adapters verbs-states; }
@test "completion queues" { on_two_adapters verbs-completions; }
@test "windows, paging on demand, device memory and imports" { on_two_adapters verbs-memory; }
@test "XRC, DC and multicast" { on_two_adapters verbs-services; }
@test "raw commands and work requests" { on_two_adapters verbs-abi; }
@test "peers that are stopped, killed, forked and replaced" { on_two_adapters verbs-processes; }

@test "the fast path changes nothing that a program can observe" {
	local size
	for size in 64 128; do
		export MLX5_CQE_SIZE=$size
		on_two_adapters verbs-transcript $size 3000 >fast
		# A capture makes every request go the ordinary way.
		on_two_adapters ibweave capture -w packets -- verbs-transcript $size 3000 >long
		diff fast long
		(($(grep -c '^state' fast) > 100))
	done
}

@test "tag matching" {
	require_infiniband "tag matching"
	timeout -k 2 120 ibweave run --hosts 1 --adapters 2 verbs-tag_matching
	# A lost packet cuts a message in two: here after its match, and then before it.
	for after in 3 2; do
		timeout -k 2 120 ibweave run --hosts 1 --adapters 2 \
			--fault "drop --traffic data --after $after --count 1" verbs-tag_matching 'only_*'
	done
}

@test "path migration" {
	require_infiniband "alternate paths"
	cat >two-ports.topo <<-'END'
		Switch 8 "switch"
		[1] "box a"[1]
		[2] "box a"[2]
		[3] "box b"[1]
		[4] "box b"[2]

		Ca 2 "box a"
		[1] "switch"[1]
		[2] "switch"[2]

		Ca 2 "box b"
		[1] "switch"[3]
		[2] "switch"[4]
	END
	timeout 120 ibweave run --topology two-ports.topo verbs-migration
}

@test "a CQ is resized under load, with entries of either size" {
	MLX5_CQE_SIZE=64 on_two_adapters verbs-resize host2 5000
	MLX5_CQE_SIZE=128 on_two_adapters verbs-resize host2 5000
}

@test "128-byte completions carry short messages" {
	MLX5_CQE_SIZE=128 on_two_adapters verbs-transfer
}

@test "the write() interface serves a library that has no ioctl()" {
	local program
	for program in transfer states completions services; do
		LD_PRELOAD=$BUILD/tests/libno-ioctl.so on_two_adapters "verbs-$program"
	done
}

@test "all of it works where seccomp forbids process_vm_writev" {
	local program
	for program in transfer errors services processes; do
		verbs-confined no-copies timeout -k 2 300 ibweave run --adapters 2 "verbs-$program"
	done
}

@test "when the daemon dies programs get errors, and the next run starts clean" {
	ibweave up --adapters 2
	on host1 verbs-daemon_death "$(ibweave status --json | jq .pid)"
	run -0 on host1 ibv_devices
	[[ $output == *mlx5_0* && $output != *mlx5_1* ]]
}

shared_bytes_are() {
	[[ $(ibweave status --json | jq .shared_bytes) == "$1" ]]
}

host1_has_received() {
	(($(on host1 cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data) > 1000000))
}

@test "kill -9 in mid-transfer gives the peer a retry error, and frees everything" {
	local port before client
	ibweave up
	before=$(ibweave status --json | jq .shared_bytes)
	port=$(free_port)
	start server.log host1 ib_write_bw -F -u 10 --run_infinitely -p "$port"
	eventually listening "$port"
	start client.log host2 ib_write_bw -F -u 10 --run_infinitely -p "$port" host1
	client=$!
	eventually host1_has_received

	kill -9 "$(ibweave status --json | jq '.processes[] | select(.host == "host1").pid')"
	wait "$client" || true
	grep -q 'Failed status 12' client.log
	eventually shared_bytes_are "$before"
}
