#!/usr/bin/env bash
# UCX's tag latency over rc_mlx5, beside UCX over TCP and a bare shared-memory ping-pong.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# tag_latency TRANSPORTS DEVICES [HOST HOST]: the median one-way time. Without hosts, no fabric.
tag_latency() {
	local port server=() client=()
	port=$(free_port)
	if (($# > 2)); then
		server=(ibweave run --host "$3")
		client=(ibweave run --host "$4")
	fi
	export UCX_TLS=$1 UCX_NET_DEVICES=$2
	timeout 120 taskset -c 0 "${server[@]}" ucx_perftest -p "$port" >/dev/null &
	await_listener "$port"
	timeout 120 taskset -c 1 "${client[@]}" ucx_perftest 127.0.0.1 -p "$port" \
		-t tag_lat -s 8 -n 20000 -w 1000 |
		awk '$1 == "Final:" { print $3 }'
	wait $!
}

ibweave up
on_fabric="tag_latency rc_x mlx5_0:1 host1 host2"
compare "UCX tag_lat, 8 B, over rc_mlx5" us "$on_fabric" "over TCP loopback" "tag_latency tcp lo" "below 1"
compare "UCX tag_lat, 8 B, over rc_mlx5" us "$on_fabric" \
	"shared-memory ping-pong" "bench-baseline shared-latency" "at most 3"
