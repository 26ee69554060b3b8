#!/usr/bin/env bats
# `ibweave top` and `ibweave sysfs`.
# shellcheck disable=SC2016 # inner shells' variables

load common

start_stream() {
	local port
	port=$(free_port)
	start server.log host1 ib_write_bw -F -D 100 -s 4096 -p "$port"
	eventually listening "$port"
	start client.log host2 ib_write_bw -F -D 100 -s 4096 -p "$port" host1
}

stream_shows() {
	ibweave top --json -d 0.2 >report.json && holds '.qps[0].tx_packets_per_second > 0' <report.json
}

@test "top puts the busiest ports and QPs first" {
	ibweave up --hosts 3
	start_stream
	eventually stream_shows
	[[ $(jq -r '.ports[2].host, .qps[].host, .qps[0].state' report.json | xargs) == 'host3 host2 host1 RTS' ]]
	# A write of 4096 bytes has 40 of headers, and its ACK 28.
	holds '.qps[0] | (.tx_bytes_per_second / .tx_packets_per_second - 4136 | fabs) < 50
		and (.back_bytes / .back_packets - 28 | fabs) < 1' <report.json
	holds '.ports[] | select(.host == "host1") | .rx_bytes > 100 * .tx_bytes' <report.json
	run -0 ibweave top -d 0.05 -n 2
	[[ $(grep -c '^Fabric default: .* 3 of 3 ports, 2 of 2 QPs' <<<"$output") == 2 ]]
}

@test "top names errors, on switches too" {
	ibweave up
	run -1 on host1 "$BUILD/examples/bugs/swapped_lid"
	start log host2 "$BUILD/examples/bugs/endless_rnr"
	eventually sh -c 'ibweave top -d 0.05 >report && grep -q "^host2 .* RTS .* no-receive 1$" report'
	grep '^host1 mlx5_0 port 1 .* local_ack_timeout_err 4, req_transport_retries_exceeded 1$' report
	grep '^host2 mlx5_0 port 1 .* out_of_buffer [0-9]' report
	grep '^"leaf1" port 1 .* port_rcv_switch_relay_errors 4$' report
}

# Firmware numbers QPs and keys, so each adapter starts from the same ones.
@test "two hosts have the same QP numbers and keys, and are kept apart" {
	ibweave up --hosts 2
	for host in host1 host2; do
		run -1 on "$host" "$BUILD/examples/bugs/write_past_end"
	done
	ibweave explain --json | holds 'map(.host) == ["host1", "host2"] and .[0].qpn == .[1].qpn
		and (map(.detail | capture("rkey (?<key>0x[0-9a-f]+)").key) | .[0] == .[1])'

	start first.log host1 "$BUILD/examples/bugs/endless_rnr"
	start second.log host2 "$BUILD/examples/bugs/endless_rnr"
	eventually sh -c 'ibweave explain --json | jq -en "input | length == 4"'
	status_holds '[.processes[] | select(.qps != [])] | (map(.host) | sort) == ["host1", "host2"]
		and (map([.qps[].qpn] | sort) | .[0] == .[1] and (.[0] | length) == 2)'
	ibweave top --json -d 0.05 | holds '(.qps | length) == 4 and ([.qps[] | select(.failures > 0)]
		| (map(.host) | sort) == ["host1", "host2"] and .[0].qpn == .[1].qpn and all(.failures == 1))'
}

@test "on a terminal, top fits the screen and leaves it as it was" {
	require script
	ibweave up --fat-tree 8,2
	echo q | script -qec 'stty rows 12 cols 40; ibweave top; stty -a' /dev/null | tr -d '\r' >screen
	[[ $(grep -c '^host' screen) == 6 ]]
	run -1 grep -E '^host.{37}' screen
	grep -q $'\e\[?1049l' screen
	grep -q ' icanon .* echo ' screen
}

@test "the sysfs folder follows counters and links by itself" {
	run -1 ibweave sysfs host1
	[[ $output == *'is not up; `ibweave up` starts one' ]]
	ibweave up
	run -1 ibweave sysfs host3
	[[ $output == *'the 2 hosts are host1 and host2' ]]
	port=$(ibweave sysfs HOST2)/class/infiniband/mlx5_0/ports/1
	[[ $(<"$port/counters/port_rcv_packets") == 0 ]]
	pair ibv_rc_pingpong -n 10 -s 100
	eventually grep -qx 20 "$port/counters/port_rcv_packets"
	ibweave link down host2
	eventually grep -qx 1 "$port/counters/link_downed"
	[[ $(<"$port/state") == '1: DOWN' ]]
}

# has_metric PORT PATTERN
has_metric() {
	{ printf 'GET /metrics HTTP/1.0\r\n\r\n' >&4 && cat <&4; } 4<>"/dev/tcp/127.0.0.1/$1" >metrics &&
		grep -qx "$2" metrics
}

@test "Prometheus's node exporter reads it" {
	require prometheus-node-exporter
	ibweave up
	port=$(free_port)
	timeout 120 prometheus-node-exporter --web.listen-address="127.0.0.1:$port" \
		--path.sysfs="$(ibweave sysfs host1)" --collector.disable-defaults \
		--collector.infiniband >exporter.log 2>&1 3>&- &
	started+=("$!")
	eventually listening "$port"
	pair ibv_rc_pingpong -n 10 -s 100
	eventually has_metric "$port" 'node_infiniband_port_packets_received_total{device="mlx5_0",port="1"} 20'
	grep -x 'node_scrape_collector_success{collector="infiniband"} 1' metrics
	grep -x 'node_infiniband_state_id{device="mlx5_0",port="1"} 4' metrics
}
