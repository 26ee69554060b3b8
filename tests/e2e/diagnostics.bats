#!/usr/bin/env bats
# infiniband-diags and the umad devices.

load common
load management

# A fat tree of eight hosts, four leaves and two spines, whoever manages it.
check_diagnostics() {
	local near far leaf
	near=$(port_field host1 'Base lid')
	far=$(port_field host8 'Base lid')
	leaf=$(on host1 smpquery -D portinfo 0,1 0 | value Lid)

	shows 'State: Active' ibstat
	shows 'rate:\s+100 Gb/sec \(4X EDR\)' ibstatus
	shows "LID start $(printf %#x "$near") " ibaddr
	[[ $(on host1 iblinkinfo -l | grep -c '4X *25.78125 Gbps Active/  LinkUp') == 32 ]]
	[[ $(on host1 ibswitches | wc -l) == 6 ]]
	[[ $(on host1 ibhosts | wc -l) == 8 ]]
	shows '^14 valid lids dumped' ibroute "$leaf"
	[[ $(on host1 ibtracert "$near" "$far" | grep -c -e '-> switch port') == 3 ]]
	shows 'host8 mlx5_0' smpquery nodedesc "$far"
	shows 'host2 mlx5_0' smpquery -D nodedesc 0,1,2
	shows 'host2 mlx5_0' smpquery -c nodedesc "$leaf" 0,2
	shows '^ +0: 0xffff ' smpquery pkeys "$far"
	shows 'LinearFdbCap:\.+49152' smpquery switchinfo "$leaf"
	shows 'in  4, out  1' smpquery sl2vl "$leaf" 1
	shows 'High priority' smpquery vlarb "$leaf" 1
	shows 'SMINFO_MASTER' sminfo
	[[ $(on host1 saquery -t 10000 | grep -c 'NodeRecord dump') == 14 ]]
	shows 'PortXmitPkts:\.+[1-9]' perfquery
	shows 'PortRcvData:\.+[1-9]' perfquery -x -a "$leaf"
	shows '14 nodes checked' sh -c 'ibqueryerrors || true'
	shows 'Peer PortInfo' ibportstate "$leaf" 1 query

	start ping.log host8 ibping -S
	start sysstat.log host8 ibsysstat -S
	eventually shows '^--- host8.* ibping statistics' ibping -c 1 -f "$far"
	eventually shows '^host8' ibsysstat "$far" host
	[[ $(ibweave explain --json | jq length) == 0 ]]
}

@test "the diagnostics work under the built-in manager" {
	ibweave up --fat-tree 4,2
	check_diagnostics
}

@test "the diagnostics work under OpenSM" {
	ibweave up --fat-tree 4,2
	manage host3
	[[ $(port_field host1 'SM lid') == "$(port_field host3 'Base lid')" ]]
	check_diagnostics
}

@test "directed routes work before any manager" {
	ibweave up --fat-tree 4,2 --sm none
	port_is host1 Initializing
	[[ $(on host1 ibnetdiscover | grep -cE '^(Switch|Ca)') == 14 ]]
}

@test "ibportstate disables a port, and retrains it at a lower rate" {
	ibweave up --hosts 2
	on host1 ibportstate -D 0,1 2 disable >/dev/null
	port_is host2 Down
	shows 'PhysLinkState:\.+Disabled' smpquery -D portinfo 0,1 2
	on host1 ibportstate -D 0,1 2 width 1 espeed 30 fdr10 0 >/dev/null
	on host1 ibportstate -D 0,1 2 enable >/dev/null
	eventually port_is host2 Active
	[[ $(port_field host2 Rate) == 10 ]]

	run on host1 ibqueryerrors
	[[ $output == *'[LinkDownedCounter == 1 '* ]]
	on host1 ibqueryerrors -k || true
	shows ' 0 ports have errors' ibqueryerrors
}

@test "counters count MADs, clear by their mask, and stop at their width" {
	ibweave up --hosts 2
	on host1 perfquery -R 2 1
	on host1 smpquery nodeinfo 2
	# Since the Set: that SMP, ClassPortInfo and this query, of 288 bytes each.
	on host1 perfquery 2 1 >counters
	[[ $(value PortRcvPkts <counters) == 3 && $(value PortRcvData <counters) == 216 ]]

	on host1 perfquery -R 2 1 0x1000
	on host1 perfquery 2 1 >counters
	[[ $(value PortXmitData <counters) == 144 && $(value PortRcvPkts <counters) == 7 ]]

	for _ in $(seq 256); do
		printf 'Unlink "H-%s"\nReLink "H-%s"\n' 0200000000000020 0200000000000020
	done | ibweave console >/dev/null
	eventually shows 'LinkDownedCounter:\.+255$' perfquery 2 1
	shows 'LinkDownedCounter:\.+256$' perfquery -x 2 1
	run ! on host1 perfquery 2 2
}

@test "an M_Key shuts out those who lack it" {
	ibweave up --hosts 2
	on host1 ibportstate 2 1 mkey 0x1234 mkeyprot 2 >/dev/null
	run ! on host1 smpquery -t 20 nodeinfo 2
	shows 'MkeyViolations:\.+[1-9]' smpquery -y 0x1234 portinfo 2
}

@test "umad and issm keep to Linux's rules" {
	run -0 ibweave run --hosts 2 --explain verbs-umad
	[[ $output == *'class 0x1 goes from QP0 to QP0, but agent 0 sent it from QP0 to QP1'* ]]
}

# setup_gid_attrs(), setup_hw_port_stats(), hw_rev_show() and local_cpus_show()
@test "an adapter's sysfs has the values of Linux's" {
	run -0 ibweave run --hosts 1 sh -c 'cd /sys/class/infiniband/mlx5_0 &&
		cat ports/1/gid_attrs/types/0 ports/1/hw_counters/lifespan hw_rev device/local_cpulist'
	[[ $output == $'IB/RoCE v1\n10\n0\n'"$(</sys/devices/system/cpu/possible)" ]]
}

# reg_pages_show()
@test "reg_pages counts the pages that are registered" {
	local file=/sys/class/infiniband/mlx5_0/reg_pages port
	port=$(free_port)
	ibweave up
	[[ $(on host1 cat "$file") == 0 ]]
	start server.log host1 ibv_rc_pingpong -s 16384 -p "$port"
	eventually listening "$port"
	[[ $(on host1 cat "$file") == 4 && $(on host2 cat "$file") == 0 ]]
}

@test "200 clients are served at once" {
	ibweave up --fat-tree 4,2
	on host1 verbs-umad_crowd 200
}

@test "all packets stay the sum of unicast and multicast, whichever count is cleared" {
	# Nothing but these queries reaches host2, and each sends a few packets.
	sent() { on host2 cat "/sys/class/infiniband/mlx5_0/ports/1/counters/$1_xmit_packets"; }
	set_multicast() {
		ibweave console <<<'PerformanceSet host2[1] PortCountersExtended.PortMulticastXmitPkts=1000'
		(($(sent multicast) == 1000 && $(sent port) == 1000 + $(sent unicast)))
	}
	ibweave up --hosts 2
	set_multicast
	on host1 perfquery -R 2 1
	[[ $(sent multicast) == 0 && $(sent unicast) == [0-9] ]]
	set_multicast
	on host1 perfquery -x -R 2 1 0x40
	[[ $(sent multicast) == 0 && $(sent unicast) == [0-9] ]]
}
