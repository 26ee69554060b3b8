#!/usr/bin/env bats
# What ibsim's users bring: net files, SIM_HOST and console scripts.

load common

FILES=$SOURCE/tests/topologies

console() { printf '%s\n' "$@" | timeout 60 ibweave console; }
port() { on "$1" cat "/sys/class/infiniband/mlx5_0/ports/$2/$3"; }
lid() { echo $(($(port "$1" "$2" lid))); }
attached_at() { SIM_HOST=$1 timeout 60 ibweave run smpquery -D nodedesc 0 | sed 's/^[^.]*\.*//'; }

@test "a net file gives ibsim's GUIDs and rates" {
	ibweave run --topology "$FILES/ibsim.net" ibnetdiscover -p | tr -s ' ' >found
	grep -E "^CA [0-9]+ 2 0x0000000000100007 4x SDR - SW [0-9]+ 1 0x0000000000200001 \( 'Cat' - 'East' \)" found
	grep -E "^SW [0-9]+ 5 0x0000000000200000 12x QDR - " found
}

@test "modules, aliases and do commands work" {
	ibweave up --topology "$FILES/modules.net"
	[[ $(lid rack2-node 1) == 77 ]]
	[[ $(port rack2-node 1 rate) == '100 Gb/sec (4X EDR)' ]]
	on rack1-node perfquery "$(on rack1-node smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p')" 4 |
		grep -x 'SymbolErrorCounter:\.*3'
	console 'Unlink "rack2@uplink"'
	[[ $(on rack1-node ibhosts | wc -l) == 1 ]]
}

@test "a do command that fails stops the start" {
	printf 'Hca 1 "a"\ndo Unlink "a"[1]\n' >bad.net
	run -1 ibweave up --topology bad.net
	[[ $output == *'bad.net:2: port 1 of "a" is not linked'* ]]
}

@test "SIM_HOST attaches at an adapter, by ID or description" {
	ibweave up --topology "$FILES/lab.topo"
	[[ $(attached_at 'alpha mlx5_0') == 'alpha mlx5_0' ]]
	[[ $(attached_at H-0200aa0000000100) == 'alpha mlx5_1' ]]
	[[ $(SIM_HOST='beta_1 HCA-1 ' ibweave run hostname) == beta-1 ]]
	[[ $(SIM_HOST=H-0200aa0000000100 ibweave run ibstat -l) == mlx5_1 ]]
	[[ $(SIM_HOST=H-0200aa0000000100 ibweave run ibweave run --host alpha ibstat -l | xargs) == 'mlx5_0 mlx5_1' ]]
	[[ $(on beta-1 env SIM_HOST='alpha mlx5_1' smpquery -D nodedesc 0) == *'.alpha mlx5_1' ]]
	SIM_HOST=nobody run -125 ibweave run true
	[[ $output == *"SIM_HOST: 'nobody' is not the ID or description"* ]]
}

@test "SIM_HOST at a switch attaches at the nearest adapter, and says so" {
	SIM_HOST=East run -0 --separate-stderr ibweave run --topology "$FILES/ibsim.net" hostname
	[[ $output == Cat ]]
	# shellcheck disable=SC2154 # run sets it.
	[[ $stderr == *'"East" is no adapter'*'Cat mlx5_0'* ]]
}

@test "Unlink, ReLink, Link and Clear move cables" {
	ibweave up --topology "$FILES/ibsim.net"
	console 'Unlink "Ant"[1]'
	[[ $(port Ant 1 state) == '1: DOWN' ]]
	console 'relink "Ant"'
	[[ $(port Ant 1 state) == '4: ACTIVE' ]]
	console 'LINK "Ant"[2] "East"[8]'
	[[ $(port Ant 2 state) == '4: ACTIVE' ]]
	console 'Clear "Bee"'
	[[ $(port Bee 1 state) == '1: DOWN' && $(lid Bee 1) == 0 ]]
}

@test "Guid, Baselid and PerformanceSet show in the tools" {
	ibweave up --topology "$FILES/ibsim.net"
	console 'Guid "Cat" 0xabc0' 'Guid "Cat"[2] 0xabc2' 'Baselid "Cat"[2] 40 1' \
		'PerformanceSet "Cat"[2] PortCounters.PortRcvErrors=7' \
		'PerformanceSet "Cat"[2] PortCountersExtended.PortMultiCastRcvPkts=5000000000'
	on Ant smpquery nodeinfo 41 >info
	grep -x 'Guid:\.*0x000000000000abc0' info
	grep -x 'PortGuid:\.*0x000000000000abc2' info
	on Ant perfquery 40 2 | grep -x 'PortRcvErrors:\.*7'
	on Ant perfquery -x 40 2 | grep -x 'PortMulticastRcvPkts:\.*5000000000'
	console 'PerformanceSet West[8] PortCounters.PortXmitData=11' \
		'PerformanceSet West[8] PortCountersExtended.PortUnicastRcvPkts=12'
	on Ant perfquery -x "$(on Ant smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p')" 8 >counters
	[[ $(grep -cxE 'PortXmitData:\.*11|Port(Unicast)?RcvPkts:\.*12' counters) == 3 ]]
	run -1 console 'PerformanceSet "Cat"[2] PortCountersExtended.Typo=1'
	[[ $output == *'has no Typo; it has: PortXmitData '*' PortXmitWait' ]]
}

@test "Route and Dump show paths, ports and tables" {
	ibweave up --topology "$FILES/ibsim.net"
	run -0 console "Route $(lid Ant 1) $(lid Cat 2)"
	[[ ${lines[0]} == 'From node "Ant" port 1 lid '* && ${lines[1]} == '[1] -> "West"[1]' ]]
	[[ ${lines[3]} == '[1] -> "Cat"[2]' && ${lines[4]} == 'To node "Cat" port 2 lid '* ]]
	run -0 console 'Dump "West"'
	[[ $output == *"[$(lid Bee 1)]2"* && $output == *$'"East"[5]\t 12x QDR Active/LinkUp'* ]]
	run -0 console Dump
	[[ $output == *'dumped 5 nodes' ]]
}

@test "a script goes on after a failure, names its line, and stops at Quit" {
	ibweave up --topology "$FILES/ibsim.net"
	printf 'Unlink "Bee"\r\nUnlink "Wasp"\r\n' >inner
	printf '%s\n' 'Start' '# hello' 'Verbose 1' '!inner' 'Fly' 'Link "Ant"[1] "East"[8]' 'Wait 0' \
		'Unlink "Cat"[3]' 'Unlink "Cat"' 'Quit' 'Unlink "Ant"' >outer
	run -1 ibweave console outer
	[[ ${lines[0]} == '# hello' ]]
	[[ ${lines[1]} == "ibweave: inner:2: no node is called 'Wasp'"* ]]
	[[ ${lines[2]} == "ibweave: outer:5: 'Fly' is no command; these are: Link Unlink"* ]]
	[[ ${lines[3]} == 'ibweave: outer:6: port 1 of "Ant" is linked already; Unlink it first' ]]
	[[ ${lines[4]} == 'ibweave: outer:8: "Cat" has no port 3; its ports are 1 to 2' ]]
	[[ "$(port Bee 1 state) $(port Cat 2 state) $(port Ant 1 state)" == '1: DOWN 1: DOWN 4: ACTIVE' ]]
}

@test "Attached lists management clients, and X disconnects one" {
	is_attached() { console Attached | grep -q 'connected at "Bee"'; }
	ibweave up --topology "$FILES/ibsim.net"
	start server.log Bee ibping -S
	eventually is_attached
	# A client is an open port, and newer libibmad opens two.
	console Attached | sed 's/^Client \([0-9]*\):.*/X \1/' >commands
	console "$(<commands)"
	run ! is_attached
	run -1 console 'X 9999'
}
