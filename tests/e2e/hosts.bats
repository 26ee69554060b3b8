#!/usr/bin/env bats
# Hosts look like hosts: names, addresses, ib0, boot ids, ports and rsh.
# shellcheck disable=SC2016 # Quoted commands are expanded on the hosts.

load common

setup() {
	common_setup
	ibweave up --hosts 3
	address1=$(ibweave address host1)
	address2=$(ibweave address host2)
}

# python HOST [ARGUMENT...]: runs the program on standard input.
python() {
	on "$1" /usr/bin/python3 -I -S - "${@:2}"
}

@test "a host has its own name and boot id" {
	run on host2 sh -c 'uname -n; hostname; cat /proc/sys/kernel/hostname'
	[[ $output == $'host2\nhost2\nhost2' ]]

	local file=/proc/sys/kernel/random/boot_id one
	one=$(on host1 cat $file)
	[[ $one =~ ^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$ ]]
	[[ $one == "$(on host1 cat $file)" ]]
	[[ $one != "$(on host2 cat $file)" && $one != "$(cat $file)" ]]
}

@test "names and addresses resolve both ways" {
	[[ $(on host2 getent hosts host1) == "$address1 "*" host1" ]]
	[[ $(on host1 getent hosts "$address2") == "$address2 "*" host2" ]]
	[[ $(on host1 getent ahosts localhost) == "$(getent ahosts localhost)" ]]
	python host2 "$address1" <<-'END'
		import sys
		from socket import *
		address = sys.argv[1]
		def first(*args, **more): return getaddrinfo(*args, type=SOCK_STREAM, **more)[0]
		assert first("HOST1", 80, flags=AI_CANONNAME | AI_ADDRCONFIG)[3:] == ("host1", (address, 80))
		assert first("host1", 80, AF_INET6, flags=AI_V4MAPPED)[4][0] == "::ffff:" + address
		link_local = first("host1", 80, AF_INET6)[4]
		assert link_local[0].startswith("fe80::") and link_local[3] == if_nametoindex("ib0")
		assert first(link_local[0] + "%ib0", 80)[4] == link_local
		assert getnameinfo(link_local, NI_NUMERICSERV) == ("host1", "80")
		assert getnameinfo(link_local, NI_NUMERICHOST)[0] == link_local[0] + "%ib0"
		assert getnameinfo((address, 80), NI_NAMEREQD | NI_NUMERICSERV) == ("host1", "80")
		assert gethostbyname_ex("host1") == gethostbyaddr(address) == ("host1", [], [address])
		try:
		    first("host1", 80, flags=AI_NUMERICHOST)
		    assert False
		except gaierror:
		    pass
	END
}

@test "connections and datagrams come from the caller's address" {
	python host2 "$address2" <<-'END'
		import errno, sys
		from socket import *
		own = sys.argv[1]
		for family in [AF_INET] + [AF_INET6] * has_dualstack_ipv6():
		    server = socket(family)
		    server.bind(("", 0))
		    server.listen()
		    client = socket(family)
		    client.connect(getaddrinfo("host1", server.getsockname()[1], family)[0][4])
		    assert server.accept()[1][0] in (own, "::ffff:" + own)

		server, client = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM)
		server.bind(("", 0))
		client.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b"ib0")
		client.sendto(b"x", ("host1", server.getsockname()[1]))
		assert server.recvfrom(1)[1][0] == own
		try:
		    socket().bind(("host1", 0))
		    assert False
		except OSError as error:
		    assert error.errno == errno.EADDRNOTAVAIL
	END
}

@test "rtnetlink shows ib0 after the machine's own interfaces" {
	run on host2 ip -j addr show ib0
	ADDRESS=$address2 holds '.[0] | .link_type == "infiniband" and .operstate == "UP" and
		.addr_info[0].local == env.ADDRESS and .addr_info[1].scope == "link"' <<<"$output"
	[[ $(on host2 ip -j -4 addr show ib0 | jq -c '[.[].addr_info[].family]') == '["inet"]' ]]
	[[ $(on host2 ip -br addr show lo) == "$(ip -br addr show lo)" ]]
	[[ $(on host2 ip -br link) == "$(ip -br link)"$'\nib0 '* ]]
	[[ $(on host2 ip route show dev ib0) == "${address2%.*.*}.0.0/16 "*" src $address2"* ]]
	run ! on host2 ip link show ib1
}

@test "a single route leaves by the interface, in either family" {
	local link_local
	link_local=$(on host2 ip -j -6 addr show ib0 | jq -r '.[0].addr_info[0].local')
	[[ $(on host1 ip route get "$address2") == "$address2 dev ib0 src $address1 "* ]]
	[[ $(on host1 ip route get "$address2" from "$address1") == "$address2 from $address1 dev ib0 "* ]]
	[[ $(on host1 ip route get "$address1") == "local $address1 dev lo "* ]]
	[[ $(on host1 ip route get "$link_local") == "$link_local dev ib0 "*"src fe80::"* ]]
	[[ $(on host1 ip route get 127.0.0.1) == "$(ip route get 127.0.0.1)" ]]
	python host1 "$address2" <<-'END'
		import select, struct, sys
		from socket import *
		link = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)
		NEWROUTE, GETROUTE, ERROR, DST = 24, 26, 2, 1
		def replies(flags):
		    link.send(struct.pack("IHHIIBB10xHH4s", 36, GETROUTE, flags, 7, 0, AF_INET, 32, 8, DST,
		                          inet_aton(sys.argv[1])))
		    while select.select([link], [], [], 0)[0]:
		        yield struct.unpack_from("4xH", link.recv(65536))[0]
		assert list(replies(1)) == [NEWROUTE]
		assert list(replies(5)) == [NEWROUTE, ERROR]
	END
}

@test "every port has an interface, and every rail a subnet" {
	local network
	ibweave down
	ibweave up --hosts 2 --adapters 3
	network=$(ibweave address host1)
	network=${network%.*.*}
	[[ $(on host2 ls /sys/class/infiniband/mlx5_2/device/net) == ib2 ]]
	[[ $(on host2 ip -j -4 addr | jq -r '.[] | select(.ifname | startswith("ib")).addr_info[] |
		"\(.local)/\(.prefixlen)"' | xargs) == "$network.0.2/18 $network.64.2/18 $network.128.2/18" ]]
	[[ $(on host1 ip route get "$network.64.2") == *" dev ib1 src $network.64.1 "* ]]
}

@test "AI_ADDRCONFIG counts the interfaces, in a namespace that has only loopback" {
	unshare -rn true || skip "network namespaces cannot be made"
	unshare -rn sh -c 'ip link set lo up && exec ibweave run --hosts 1 /usr/bin/python3 -I -S -' <<-'END'
		from socket import *
		for family, name in (AF_INET, None), (AF_INET, "192.0.2.1"), (AF_INET6, "2001:db8::1"):
		    assert getaddrinfo(name, 80, family, flags=AI_ADDRCONFIG)[0][0] == family
	END
}

@test "AI_ADDRCONFIG offers no IPv6 address of a machine that has only IPv4" {
	unshare -rn true || skip "network namespaces cannot be made"
	unshare -rn sh -c 'ip link set lo up && ip address add 192.0.2.1/24 dev lo &&
		exec ibweave run --hosts 1 /usr/bin/python3 -I -S -' <<-'END'
		from socket import *
		assert {found[0] for found in getaddrinfo(None, 80, flags=AI_ADDRCONFIG)} == {AF_INET}
		assert getaddrinfo("host1", 80, AF_INET6, flags=AI_ADDRCONFIG)[0][0] == AF_INET6
	END
}

@test "rtnetlink acknowledges a query for ib0 and leaves nothing unread" {
	python host1 <<-'END'
		import select, struct
		from socket import *
		link = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)
		def replies(flags, index):
		    link.send(struct.pack("IHHII4xi8x", 32, 18, flags, 7, 0, index))
		    while select.select([link], [], [], 0)[0]:
		        peeked = link.recv(65536, MSG_PEEK)
		        assert link.recv(65536) == peeked
		        yield struct.unpack_from("4xH10xii", peeked + bytes(4))
		index = if_nametoindex("ib0")
		NEWLINK, ERROR, DONE, INFINIBAND = 16, 2, 3, 32 << 16
		assert list(replies(1, index)) == [(NEWLINK, INFINIBAND, index)]
		assert [reply[:2] for reply in replies(5, index)] == [(NEWLINK, INFINIBAND), (ERROR, 0)]
		assert list(replies(0x301, 0))[-2:] == [(NEWLINK, INFINIBAND, index), (DONE, 0, 0)]
	END
}

@test "getifaddrs and the interface ioctls show ib0" {
	[[ " $(on host2 hostname -I)" == *" $address2 "* ]]
	python host2 "$address2" <<-'END'
		import array, fcntl, struct, sys
		from socket import *
		own, probe = inet_aton(sys.argv[1]), socket()
		def ask(command): return fcntl.ioctl(probe, command, struct.pack("40s", b"ib0"))[16:]
		index = if_nametoindex("ib0")
		assert if_indextoname(index) == "ib0" and if_nameindex()[-1] == (index, "ib0")
		assert ask(0x8915)[4:8] == own and ask(0x891b)[4:8] == b"\xff\xff\0\0"
		assert struct.unpack_from("i", ask(0x8933)) == (index,)
		assert struct.unpack_from("H", ask(0x8913)) == (0x1043,)
		assert struct.unpack_from("H", ask(0x8927)) == (32,)
		found = array.array("B", bytes(40 * 256))
		request = struct.pack("iP", len(found), found.buffer_info()[0])
		size = struct.unpack("iP", fcntl.ioctl(probe, 0x8912, request))[0]
		last = found[size - 40:size].tobytes()
		assert last[:4] == b"ib0\0" and last[20:24] == own
	END
}

@test "sysfs shows ib0 on the adapter, beside the machine's own interfaces" {
	[[ $(on host1 ls /sys/class/infiniband/mlx5_0/device/net) == ib0 ]]
	[[ $(on host1 ls /sys/class/net | grep -vx ib0) == "$(ls /sys/class/net)" ]]
	[[ $(on host1 cat /sys/class/net/lo/mtu) == "$(cat /sys/class/net/lo/mtu)" ]]
	[[ $(on host1 readlink -f /sys/class/net/lo) == "$(readlink -f /sys/class/net/lo)" ]]
	[[ $(on host1 cat /sys/class/net/ib0/{type,operstate,device/vendor}) == $'32\nup\n0x15b3' ]]

	local address gid
	address=$(on host1 cat /sys/class/net/ib0/address)
	gid=$(on host1 cat /sys/class/infiniband/mlx5_0/ports/1/gids/0)
	[[ ${address//:/} == ????????"${gid//:/}" ]]
	[[ $(on host1 ip -j link show ib0 | jq -r '.[0].address') == "$address" ]]
}

@test "ib0 follows its port" {
	on host1 cat /sys/class/net/ib0/operstate
	ibweave link down host1
	[[ $(on host1 cat /sys/class/net/ib0/{operstate,carrier}) == $'down\n0' ]]
	[[ $(on host1 ip link show ib0) == *NO-CARRIER* ]]
	[[ $(on host2 ip link show ib0) == *LOWER_UP* ]]
}

@test "rsh runs a shell's line on a host, as ssh does" {
	run ibweave rsh host3 echo '$(hostname)' '|' tr a-z A-Z
	[[ $output == HOST3 ]]
	[[ $(ibweave rsh -x -o BatchMode=yes "someone@$address2" -n 'cat; hostname' <<<lost) == host2 ]]
	[[ $(on host1 ibweave rsh host2 cat <<<kept) == kept ]]
	run -7 ibweave rsh host1 exit 7
	run ! ibweave rsh host4 true
	[[ $output == *host4* ]]
	run -255 ibweave rsh 127.0.0.1 true
	run -2 ibweave rsh host1
}

# Holds a port in both families, and tells each caller its host's name.
serve() {
	start "$1.log" "$1" /usr/bin/python3 -I -S -c '
import sys
from socket import *
address = ("", int(sys.argv[1]))
first = create_server(address)
second = has_dualstack_ipv6() and create_server(address, family=AF_INET6)
print("ready", flush=True)
while True:
    with first.accept()[0] as client:
        client.send(gethostname().encode())' "$2"
	eventually grep -qE 'ready|Error' "$1.log"
}

call() {
	on "$1" bash -c 'cat <"/dev/tcp/$0/$1"' "$2" "$3"
}

listens_on() {
	[[ $(ss -Hltn src "$1") ]]
}

@test "ports are the machine's" {
	local port
	port=$(free_port)
	serve host1 "$port"
	serve host2 "$port"
	grep -q 'Address already in use' host2.log
	[[ $(cat <"/dev/tcp/127.0.0.1/$port") == host1 ]]
}

@test "with --private-ports, each host of each fabric has its own" {
	local port
	port=$(free_port)
	for IBWEAVE_FABRIC in one two; do
		export IBWEAVE_FABRIC
		cd "$(mktemp -d -p "$BATS_TEST_TMPDIR")"
		ibweave up --hosts 2 --private-ports
		serve host1 "$port"
		serve host2 "$port"
		[[ $(call host1 host2 "$port") == host2 && $(call host2 host1 "$port") == host1 ]]
		[[ $(call host2 127.0.0.1 "$port") == host2 ]]
	done
	run ! bash -c "</dev/tcp/127.0.0.1/$port"
}

@test "with --private-ports, two hosts of two fabrics run perftest on one port at once" {
	local fabric host server servers=()
	for fabric in one two; do
		ibweave up --fabric $fabric --hosts 2 --private-ports
		for host in host1 host2; do
			IBWEAVE_FABRIC=$fabric start $fabric-$host.log $host ib_write_bw -F -n 100 -s 4096
			servers+=("$!")
			eventually listens_on "$(ibweave address --fabric $fabric $host):18515"
		done
	done
	for fabric in one two; do
		IBWEAVE_FABRIC=$fabric on host1 ib_write_bw -F -n 100 -s 4096 host2
		IBWEAVE_FABRIC=$fabric on host2 ib_write_bw -F -n 100 -s 4096 host1
	done
	for server in "${servers[@]}"; do
		wait "$server"
	done
}
