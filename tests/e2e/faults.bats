#!/usr/bin/env bats
# Injected faults, through stock programs. verbs/faults.c has the fine points.

load common
load management

# explained FILTER: some failure record is injected, and passes a jq filter.
explained() {
	ibweave explain --json | holds "any(.rule == \"injected\" and ($1))"
}

struck() {
	ibweave fault list --json | jq '.[0].struck'
}

no_faults() {
	[ -z "$(ibweave fault list)" ]
}

# pinging ARGUMENT...: starts rping, verbose, as $server on host1 and as $client on host2.
pinging() {
	start server.log host1 steady-rping -s -V -d "$@"
	server=$!
	eventually cm_listening
	start client.log host2 stdbuf -oL steady-rping -c -a host1 -V -v "$@"
	client=$!
}

@test "the verbs API sees each fault as hardware would show it" {
	timeout 120 ibweave run --hosts 2 --adapters 2 verbs-faults
}

@test "rping gives right results with 5% of the data lost" {
	ibweave up
	ibweave fault add drop --traffic data --rate 0.05
	# Each loss at the end of a message costs rdma_cm's timeout.
	pinging -S 60000 -C "$(slow && echo 30 || echo 3)"
	wait "$client"
	wait "$server"
	run ! grep mismatch client.log
	[ "$(grep -c '^ping data' client.log)" -ge 3 ]
	[ "$(struck)" -gt 0 ]
	explained '.kind == "drop"'
}

@test "saquery gives all 702 records although RMPP segments are lost" {
	require_infiniband SA
	ibweave up --fat-tree 36,2
	on host1 saquery -t 60000 >whole
	[ "$(grep -c 'NodeRecord dump' whole)" -eq 702 ]
	ibweave fault add drop --traffic mads --link host1 --attribute 0x11 --after 40 --count 3 --rate 2%
	on host1 saquery -t 60000 >lossy
	cmp whole lossy
	[ "$(struck)" -eq 3 ]
	explained '.operation == "MAD"'
}

@test "a multicast is lost only for the member behind the fault" {
	joined() { status_holds '[.cm_ids[].groups[]] | length == 2'; }
	ibweave up --hosts 3
	ibweave fault add drop --traffic data --link host3 --count 2
	start lossy.log host3 mckey -m 239.1.1.1 -b host3
	start whole.log host1 mckey -m 239.1.1.1 -b host1
	whole=$!
	eventually joined
	on host2 mckey -m 239.1.1.1 -b host2 -s
	wait "$whole"
	explained '.operation == "multicast send" and .count == 2 and (.detail | contains("host3"))'
	run ! grep 'test complete' lossy.log
}

@test "a delayed MAD is late, and may be too late" {
	require_infiniband SMPs
	ibweave up
	ibweave fault add delay --traffic mads --time 20ms
	on host1 smpquery -t 20000 nodedesc 2 | grep host2
	ibweave fault add delay --traffic mads --time 60s
	run ! on host1 smpquery -t 20 nodedesc 2
}

@test "one seed fails the same request in every run, and another seed another" {
	failing_at() {
		ibweave fault add completion --host host2 --status retry_exc_err --rate 1% --seed "$1" >/dev/null
		port=$(free_port)
		start server.log host1 ibv_rc_pingpong -g 0 -e -n 100000 -p "$port"
		eventually listening "$port"
		on host2 ibv_rc_pingpong -g 0 -e -n 100000 -p "$port" host1 2>&1 | grep -q 'retry counter exceeded'
		ibweave fault list --json | jq '.[0].seen' >>requests
		ibweave fault clear
	}
	ibweave up
	failing_at 1
	failing_at 1
	failing_at 2
	[ "$(uniq -c requests | awk '{ printf $1 }')" = 21 ]
}

@test "a run's fault stays on its host, and ends with it" {
	ibweave up
	ibweave run --host host2 --fault 'call --verb ibv_open_device --errno EACCES' sh -c \
		'! ibv_devinfo && ibweave run --host host1 ibv_devinfo && ibweave fault list | grep EACCES'
	eventually no_faults
	on host2 ibv_devinfo
	explained '.host == "host2" and .outcome == "Permission denied"'
}

@test "a degraded link trains lower, counts errors, and recovers" {
	ibweave up
	id=$(ibweave fault add degrade --link host2 --width 1x --speed sdr --symbol-errors 25)
	on host2 ibstatus | grep -F '2.5 Gb/sec (1X SDR)'
	on host2 grep -x 25 /sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error
	if ! on_roce; then
		on host1 iblinkinfo | grep -E 'host2.*Could be'
		on host1 perfquery 2 1 | grep -x 'SymbolErrorCounter:\.*25'
	fi
	explained '.outcome == "degraded"'
	ibweave fault clear "$id"
	on host2 ibstatus | grep -F '(4X EDR)'
}

@test "OpenSM gets the traps of a degraded link" {
	require_infiniband "subnet manager"
	require opensm
	ibweave up --sm none
	manage host1
	ibweave fault add degrade --link host2 --symbol-errors 9
	await_log host1 num:129
	ibweave fault add flap --link host2 --count 1
	await_log host1 num:128
}

@test "a flap waits for its traffic, and leaves the link up when cleared" {
	ibweave up
	ibweave fault add flap --link host2 --after 20 --down 600s
	on host2 ibstat | grep 'State: Active'
	pinging
	eventually explained '.outcome == "down"'
	on host2 ibstat | grep 'State: Down'
	ibweave fault clear
	on host2 ibstat | grep 'State: Active'
}

@test "device-fatal reaches rdma_cm as a removal" {
	ibweave up
	pinging
	eventually grep -q 'ping data' client.log
	ibweave fault add device-fatal --host host2
	eventually grep -q 'device removal' client.log
	explained '.operation == "device"'
}

@test "a crashed host says nothing, not even a disconnect" {
	ibweave up
	start server.log host1 stdbuf -oL rping -s -d
	eventually cm_listening
	run -137 timeout 60 ibweave run --host host2 --fault 'host-crash --after 30' rping -c -a host1
	eventually no_faults
	on_roce || on host1 smpquery nodedesc 2 | grep host2
	status_holds '.cm_ids | any(.host == "host1" and .state == "connected")'
	run ! grep DISCONNECT server.log
	explained '.outcome == "crashed"'
}

@test "--memlock limits what a process locks" {
	run -1 ibweave run --memlock 64K --explain ibv_rc_pingpong -s 100000
	[[ $output == *"Couldn't register MR"* && $output == *"the limit is 65536"* ]]
	ibweave up --memlock 65536
	pair ibv_rc_pingpong -e -s 32768 -r 100 -n 5
}

@test "the console's Error loses MADs, by attribute too" {
	require_infiniband SMPs
	ibweave up
	echo 'Error host2[1] 100 0x10' | ibweave console
	run ! on host1 smpquery -t 20 nodedesc 2
	on host1 smpquery nodeinfo 2
	echo 'Error host2 100' | ibweave console
	run ! on host1 smpquery -t 20 nodeinfo 2
	echo 'Error host2 0' | ibweave console
	no_faults
	on host1 smpquery nodedesc 2
}

@test "a mistake lists the choices, and changes nothing" {
	refused() {
		run -1 ibweave fault add "${@:2}"
		[[ $output == *"$1"* ]]
	}
	ibweave up
	refused 'qp-fatal flap' dorp
	refused 'host1 host2' drop --link host9
	refused 'host1 and host2' drop --host host9
	refused REM_ACCESS_ERR completion --status broken
	refused ibv_reg_mr call --verb post_send --errno EIO
	refused ENOMEM call --verb reg_mr --errno EBROKEN
	refused '--after --count' drop --status LOC_LEN_ERR
	refused 'needs --status' completion
	refused 'needs --host' host-crash
	refused 'or 5%' drop --rate 5
	refused 10ms delay --time 10
	run -125 ibweave run --fault 'host-crash --host host2' --fault dorp touch ran
	[ ! -e ran ]
	no_faults
	[ "$(ibweave explain --json)" = '[]' ]
}
