#!/usr/bin/env bats
# What operators' tools find in a host's sysfs.
# shellcheck disable=SC2016

load common
load management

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
	# With a root of its own it opens relative paths, as hwloc 2.0 always does.
	for setting in HWLOC_COMPONENTS= HWLOC_COMPONENTS=-pci HWLOC_FSROOT=/.; do
		run -0 on host1 env "$setting" lstopo-no-graphics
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

@test "what is written to node_desc is what the SMA serves, however it is written" {
	ibweave up --hosts 2 --adapters 2
	folder=/sys/class/infiniband/mlx5_1
	lid=$(on host2 cat $folder/ports/1/lid)
	served() { on host1 smpquery nodedesc "$lid" | sed 's/^Node Description:\.*//'; }

	on host2 sh -c "printf 'by write' >$folder/node_desc"
	[[ $(served) == 'by write' ]]
	[[ $(on host2 bash -c "cd $folder && echo relative >node_desc && read -r text <node_desc && echo \$text") == relative ]]
	printf '%070d' 7 | on host2 tee $folder/node_desc
	[[ $(served) == "$(printf '%064d' 0)" ]]
	on host2 sh -c "{ printf first; printf '\"last\"\033'; } >$folder/node_desc"
	status_holds '[.hosts[1].adapters[].description] == ["host2 mlx5_0", "\"last\"\u001b"]'
	ibweave link down 'host2 mlx5_1'
	on host2 grep -q DOWN $folder/ports/1/state

	on host2 sh -c 'echo mine >node_desc'
	[[ $(<node_desc) == mine ]]
}

@test "OpenSM hears of a new description by a trap, and its SA then has it" {
	require opensm
	ibweave up --sm none
	manage host1 -s 0
	on host2 sh -c 'printf renamed >/sys/class/infiniband/mlx5_0/node_desc'
	has_record() { on host1 saquery NR | grep -q 'NodeDescription\.*renamed'; }
	eventually has_record
}

@test "a writer of node_desc outlives the fabric" {
	run -0 ibweave up
	run -0 on host1 bash -c 'exec 5>/sys/class/infiniband/mlx5_0/node_desc; ibweave down
		echo late >&5; echo "alive $?"'
	[[ $output == *'alive 1' ]]
}

@test "no other attribute can be written, even by root" {
	ibweave up
	for file in ports/1/lid node_guid new; do
		run ! on host1 sh -c "echo 7 >/sys/class/infiniband/mlx5_0/$file"
		[[ $output == *'Permission denied' ]]
	done
	[[ $(on host1 cat /sys/class/infiniband/mlx5_0/ports/1/lid) == 0x1 ]]
}

@test "a relative path opens an attribute as an absolute one does, and the user's node_desc is a file" {
	ibweave up
	on host1 /usr/bin/python3 -I -S - <<-'END'
		import errno, os, resource
		def error_of(path, flags, **where):
		    try:
		        os.close(os.open(path, os.O_WRONLY | flags, **where))
		    except OSError as error:
		        return error.errno
		home, adapter = os.getcwd(), "/sys/class/infiniband/mlx5_0"
		folder = os.open(adapter, os.O_RDONLY)
		assert error_of("node_guid", os.O_TRUNC, dir_fd=folder) == errno.EACCES
		os.chdir(adapter)
		for path in "node_guid", "ports/1/lid", "../mlx5_0/node_guid", "new":
		    assert error_of(path, os.O_CREAT) == errno.EACCES, path
		for path in "node_desc", adapter + "/node_desc", "node_guid":
		    assert error_of(path, os.O_CREAT | os.O_EXCL) == errno.EEXIST, path
		os.chdir(home)
		last = os.dup(0)
		os.close(last)
		resource.setrlimit(resource.RLIMIT_NOFILE, (last + 1, last + 1))
		assert error_of("node_desc", os.O_CREAT) is None
	END
}

@test "a port has a ConnectX's counters, and every GID attribute, even without a value" {
	ibweave up
	port=/sys/class/infiniband/mlx5_0/ports/1
	[[ $(on host1 sh -c "cat $port/hw_counters/* | wc -l") == 32 ]]
	[[ $(on host1 sh -c 'cat /sys/class/net/ib0/statistics/* | wc -l') == 24 ]]
	[[ $(on host1 ls $port/gid_attrs/ndevs) == "$(on host1 ls $port/gids)" ]]
	LC_ALL=C run -1 on host1 cat $port/gid_attrs/ndevs/0
	[[ $output == *'Invalid argument' ]]
}

@test "a RoCE adapter is an Ethernet controller, whose GID attributes follow its VLANs" {
	ibweave up --roce
	adapter=/sys/class/infiniband/mlx5_0
	[[ $(on host1 cat $adapter/device/class) == 0x020000 ]]
	in_use() { on host1 sh -c "cat $adapter/ports/1/gid_attrs/$1/* 2>/dev/null" | LC_ALL=C sort -u | xargs; }

	ibweave net host1 vlan add 7
	ibweave net host1 addr add 10.7.0.1/24 dev roce0.7
	[[ $(in_use ndevs) == 'roce0 roce0.7' && $(in_use types) == 'IB/RoCE v1 RoCE v2' ]]
	[[ $(on host1 realpath /sys/class/net/roce0.7) == /sys/devices/virtual/net/roce0.7 ]]
	on host1 test -d /sys/class/net/roce0.7/lower_roce0/device/infiniband/mlx5_0
	ibweave net host1 vlan del 7
	[[ $(in_use ndevs) == roce0 && $(on host1 ls /sys/class/net) != *roce0.7* ]]
	[[ $(on host1 ls $adapter/ports/1/gid_attrs/types) == "$(on host1 ls $adapter/ports/1/gids)" ]]
}
