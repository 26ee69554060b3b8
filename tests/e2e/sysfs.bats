#!/usr/bin/env bats
# What operators' tools find in a host's sysfs.
# shellcheck disable=SC2016

load common

@test "lspci lists each adapter with its link and its driver, beside the machine's devices" {
	require lspci
	ibweave up --hosts 2 --adapters 2
	run -0 on host2 lspci -Dn -d 15b3::0207 -s 001b::
	[[ $output == $'001b:01:00.0 0207: 15b3:1017\n001b:02:00.0 0207: 15b3:1017' ]]
	[[ $(on host2 lspci -Dn | grep -v ^001b:) == "$(lspci -Dn)" ]]

	run -0 on host2 lspci -vv -s 001b:02:00.0
	[[ $output == *'prefetchable) [size=32M]'*LnkSta:*'Speed 8GT/s, Width x16'*'in use: mlx5_core'* ]]
	run -0 on host2 lspci -vv -s 001b:00:02.0
	[[ $output == *'secondary=02, subordinate=02'*'Root Port'* ]]
}

@test "hwloc finds each adapter in the PCI tree, with libpciaccess and without" {
	require lstopo-no-graphics
	ibweave up --adapters 2
	for components in '' -pci; do
		HWLOC_COMPONENTS=$components run -0 on host1 lstopo-no-graphics
		[[ $output == *PCIBridge*'001b:01:00.0 (InfiniBand)'*'"ib0"'*'OpenFabrics "mlx5_0"'*PCIBridge*'001b:02:00.0 (InfiniBand)'*'OpenFabrics "mlx5_1"'* ]]
	done
}

@test "a dump's adapter names are kept, and other adapters get the lowest that are free" {
	cat >site.net <<-'EOF'
		Switch 8 "sw"
		[1] "a HCA-1"[1]
		[2] "a mlx5_9"[1]
		[3] "a mlx5_0"[1]
		[4] "a ibp26s0"[1]
		[5] "a mlx4_0"[1]
		[6] "a mlx5_9 again"[1]
		[7] "a mlx5_../x"[1]

	EOF
	sed -n 's/^\(\[.\]\) \(".*"\).*/Hca 1 \2\n[1] "sw"\1\n/p' site.net >adapters.net
	cat adapters.net >>site.net
	ibweave up --topology site.net
	status_holds '[.hosts[0].adapters[] | .description + "=" + .name] | sort == [
		"a HCA-1=mlx5_1", "a ibp26s0=ibp26s0", "a mlx4_0=mlx5_2", "a mlx5_../x=mlx5_3",
		"a mlx5_0=mlx5_0", "a mlx5_9 again=mlx5_4", "a mlx5_9=mlx5_9"]'
	[[ $(on a cat /sys/class/infiniband/mlx5_9/node_desc) == 'a mlx5_9' ]]
	[[ $(on a smpquery -C ibp26s0 -D nodedesc 0) == *'a ibp26s0' ]]
	[[ $(SIM_HOST='a mlx5_9' ibweave run ibstat -l) == mlx5_9 ]]
	run ! on a ibv_devinfo -d mlx5_5
	on a ibv_devinfo -d mlx5_9
}
