#!/usr/bin/env bats
# An adapter that `device-fatal` removes, and the new one that takes its place.
# shellcheck disable=SC2016

load common

# Keeps mlx5_1 of host1 open, since only an adapter in use is struck at once.
hold_adapter() {
	local port
	port=$(free_port)
	start holder.log host1 ibv_rc_pingpong -d mlx5_1 -p "$port"
	eventually listening "$port"
}

listings() {
	on host1 sh -c 'ibv_devices | grep -o "mlx5_."; ibstat -l
		ls /sys/class/infiniband_verbs /sys/class/infiniband_mad /dev/infiniband
		ls /sys/bus/pci/devices/001b:02:00.0/ | grep -e infiniband -e net' | xargs
}

@test "a process that lives on can use the adapter that comes back" {
	timeout 60 ibweave run verbs-hotplug host1
	timeout 60 ibweave run --roce verbs-hotplug host1
}

@test "a removed adapter is listed nowhere, and comes back with its name and a new index" {
	require rdma
	ibweave up --adapters 2
	before=$(listings)
	boot_id=$(on host1 cat /proc/sys/kernel/random/boot_id)
	hold_adapter
	ibweave fault add device-fatal --node 'host1 mlx5_1'
	run -0 listings
	[[ $output == 'mlx5_0 mlx5_0 '*uverbs0*' net' && ! $output =~ mlx5_1|uverbs1|umad1|issm1 ]]
	on host1 rdma -j dev | holds 'map(.ifname) == ["mlx5_0"]'
	[[ $(on host1 cat /sys/class/net/ib1/carrier) == 0 ]]

	ibweave fault clear
	[[ $(listings) == "$before" && $(on host1 cat /proc/sys/kernel/random/boot_id) == "$boot_id" ]]
	on host1 rdma -j link | holds 'map([.ifindex, .ifname, .state]) == [[0, "mlx5_0", "ACTIVE"], [2, "mlx5_1", "ACTIVE"]]'
	on host1 rdma -j resource | holds '.[1].ctx == 0'
	on host1 grep -q ACTIVE /sys/class/infiniband/mlx5_1/ports/1/state
	pair ibv_rc_pingpong -d mlx5_1 -n 10
}

@test "it stays away until the last fault that covers it has ended" {
	ibweave up --adapters 2
	hold_adapter
	first=$(ibweave fault add device-fatal --node 'host1 mlx5_1' | grep -o '[0-9]*' | head -n 1)
	port=$(free_port)
	start other.log host1 ibv_rc_pingpong -d mlx5_0 -p "$port"
	eventually listening "$port"
	ibweave fault add device-fatal --host host1
	ibweave fault clear "$first"
	[[ -z $(on host1 ls /sys/class/infiniband) ]]
	status_holds '[.hosts[0].adapters[].ports[].state] == ["Down", "Down"]'
	ibweave fault clear
	[[ $(on host1 ibstat | grep -c 'State: Active') == 2 ]]
}
