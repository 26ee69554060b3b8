#!/usr/bin/env bats
# Verbs traffic under the built-in subnet manager, on four leaves of two hosts and two spines.

load common

setup() {
	common_setup
	ibweave up --fat-tree 4,2
	# Leaf 1 has host1, and its uplinks are ports 3 and 4.
	leaf=$(on host1 smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p')
}

# counter NAME PORT: one of the leaf's extended counters.
counter() {
	on host2 perfquery -x "$leaf" "$2" | sed -n "s/^$1:\.*//p"
}

# Management traffic alone comes nowhere near this many words.
carries_a_transfer() {
	(($(counter PortXmitData "$1") > 1000000))
}

watching() {
	grep -qs 'async event FD' events.log
}

# from_host1 COMMAND...: starts a perftest program on host8, then its client on host1.
from_host1() {
	local port
	port=$(free_port)
	start server.log host8 "$@" -p "$port"
	server=$!
	eventually listening "$port"
	start client.log host1 "$@" -p "$port" host8
	client=$!
}

@test "a transfer outlives a spine's link, and not the host's" {
	uplink=$(on host1 ibtracert 1 8 | sed -n 's/^\[\([34]\)\] -> switch.*spine.*/\1/p')
	start events.log host1 ibv_asyncwatch
	eventually watching
	from_host1 ib_write_bw -F --run_infinitely
	eventually carries_a_transfer "$uplink"

	ibweave link down "lid:$leaf:$uplink"
	eventually carries_a_transfer $((7 - uplink))
	kill -0 "$client"

	ibweave link down host1
	eventually grep -q 'Failed status 12' client.log
	eventually grep -q IBV_EVENT_PORT_ERR events.log
	ibweave link up host1
	eventually grep -q IBV_EVENT_PORT_ACTIVE events.log
}

@test "UD multicast reaches a member across a spine" {
	from_host1 ib_send_lat -F -c UD -g -n 100
	wait "$client"
	wait "$server"
	(($(counter PortMulticastXmitPkts 3) + $(counter PortMulticastXmitPkts 4) >= 100))
	[[ $(counter PortMulticastXmitPkts 2) == 0 ]]
}
