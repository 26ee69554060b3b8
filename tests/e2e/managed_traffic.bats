#!/usr/bin/env bats
# Where verbs traffic meets the management plane: counters, partitions, events and QP1.

load common
load management

# between SERVER CLIENT COMMAND...: runs a program that takes `-p PORT [SERVER]`. Its client's status.
between() {
	local port
	port=$(free_port)
	start server.log "$1" "${@:3}" -p "$port"
	eventually listening "$port"
	on "$2" "${@:3}" -p "$port" "$1" >client.log 2>&1
}

# busy_ports COUNTER WORDS: "LID PORT" for each port in `counters` that has reached so many words.
busy_ports() {
	awk -F '[ .]+' -v name="$1:" -v words="$2" '
		/^# Port/ { port = $6 " " $8 }
		$1 == name && $2 >= words { print port }' counters | sort
}

check_counters_follow_the_route() {
	local from to words=$((100 * 65536 / 4))
	from=$(port_field host2 'Base lid')
	to=$(port_field host7 'Base lid')
	between host7 host2 ib_write_bw -F -s 65536 -n 100

	on host1 ibnetdiscover -p | awk '{ print $2 }' | sort -u >lids
	on host1 xargs -a lids -n 1 perfquery -x --all_ports --loop_ports >counters
	[[ $(grep -c '^# Port.* port [1-9]' counters) == 32 ]]

	# A hop is "[OUT] -> ... {GUID}[IN] lid LID-LID", where OUT is the previous node's port.
	on host1 ibtracert "$from" "$to" |
		sed -nE 's/^\[([0-9]+)\] -> .*\[([0-9]+)\] lid ([0-9]+)-.*/\1 \2 \3/p' >hops
	[[ $(wc -l <hops) == 4 ]]
	diff <(awk -v lid="$from" '{ print lid, $1; lid = $3 }' hops | sort) \
		<(busy_ports PortXmitData $((words / 10)))
	diff <(awk '{ print $3, $2 }' hops | sort) <(busy_ports PortRcvData $((words / 10)))

	# Headers and MADs add little to the payload.
	sent=$(on host1 perfquery -x "$from" 1 | value PortXmitData)
	((sent >= words && sent < words * 105 / 100))
}

@test "counters show a transfer on just the ports that ibtracert names" {
	ibweave up --fat-tree 4,2
	check_counters_follow_the_route
}

@test "they do on OpenSM's routes too" {
	ibweave up --fat-tree 4,2 --sm none
	manage host1 -R updn --scatter-ports 7
	check_counters_follow_the_route
}

@test "two limited members cannot talk, and a full member can" {
	ibweave up --hosts 4 --sm none
	echo "Default=0x7fff : ALL=limited, SELF=full, $(port_field host4 'Port GUID')=full;" >partitions
	manage host1 -P partitions
	[[ $(on host2 cat /sys/class/infiniband/mlx5_0/ports/1/pkeys/0) == 0x7fff ]]

	between host4 host2 ibv_rc_pingpong -n 10
	run ! between host3 host2 ibv_rc_pingpong -n 10
	grep 'transport retry counter exceeded' client.log
	await_log host1 'num:257 (Bad P_Key)'
	shows 'PkeyViolations:\.+[1-9]' smpquery portinfo "$(port_field host3 'Base lid')"

	on host2 perfquery "$(port_field host4 'Base lid')" 1 >/dev/null
	run ! on host2 perfquery -t 20 "$(port_field host3 'Base lid')" 1
}

@test "a program hears of what OpenSM does to its port" {
	ibweave up --hosts 2 --sm none
	start events.log host2 stdbuf -oL ibv_asyncwatch
	eventually grep -q 'async event FD' events.log
	echo 'Default=0x7fff : ALL=full; Storage=0x12 : ALL=full;' >partitions
	manage host1 -P partitions
	for event in LID_CHANGE PKEY_CHANGE CLIENT_REREGISTER PORT_ACTIVE; do
		eventually grep -q "IBV_EVENT_$event" events.log
	done
}

@test "a UD QP exchanges MADs with QP1" {
	ibweave up --hosts 2
	on host1 verbs-umad_datagram 2
	shows 'QkeyViolations:\.+1$' smpquery portinfo 2
	on host1 verbs-umad_datagram "$(port_field host1 'SM lid')"
}
