#!/usr/bin/env bats
# --strict finds what only it can, and reports nothing in stock programs.
# IBWEAVE_SLOW_TESTS=1 runs more of them.
# shellcheck disable=SC2154 # bats sets $stderr

load common

PATH=$BUILD/examples/bugs:$PATH

setup() {
	common_setup
	ibweave up --strict
	shrink_ucx_buffers
}

no_misuse() {
	ibweave explain --json | holds 'map(select(.kind == "misuse")) | if any then error else true end'
}

cm_ready() {
	status_holds 'any(.cm_ids[]; .state == "listening" or .groups != [])'
}

# across READY SERVER CLIENT: each is a command, split at spaces. Both programs succeed.
# shellcheck disable=SC2086
across() {
	local server
	echo "$3"
	eventually no_cm_ids
	start server.log host1 $2
	server=$!
	eventually $1
	on host2 $3 >client.log 2>&1 && wait "$server" && return
	tail -n 20 server.log client.log
	return 1
}

@test "the mistakes that only strict mode finds are named" {
	for bug in reused_buffer:buffer-changed missing_fence:missing-fence \
		stale_cache:stale-registration never_signalled:unsignalled-queue; do
		run --separate-stderr timeout 60 ibweave run --hosts 2 --explain --json "${bug%:*}"
		[[ -z $(jq 'select(.kind != "full")' <<<"$stderr") ]]
		run -1 --separate-stderr timeout 60 ibweave run --strict --fail-on-error --json "${bug%:*}"
		[[ $(grep '^{' <<<"$stderr" | jq -r 'select(.kind != "leak").rule' | uniq) == "${bug#*:}" ]]
	done
}

@test "the verbs API sees the liberties, and correct use is not reported" {
	timeout 120 ibweave run --strict --adapters 2 verbs-strict
}

@test "the pingpongs give no report" {
	pair ibv_rc_pingpong -n 50 -c
	pair ibv_rc_pingpong -n 50 -e -N
	pair ibv_uc_pingpong -n 50 -e
	pair ibv_ud_pingpong -n 50 -c
	pair ibv_srq_pingpong -n 50
	pair ibv_xsrq_pingpong -n 50
	no_misuse
}

@test "perftest gives no report" {
	local runs=('ib_send_bw -b' 'ib_write_lat -s 1024' ib_read_bw) line
	! slow || runs=(ib_{send,write,read,atomic}_{lat,bw,'bw -b'} ib_{send,write}_lat' -s 4096'
		ib_send_{lat,bw}' -c '{UC,UD}' -s 1024' 'ib_write_bw -q 4 -l 8' 'ib_send_bw -e'
		ib_{write,read}_bw' -c DC' 'ib_send_bw --use-srq' 'ib_write_bw --odp')
	for line in "${runs[@]}"; do
		# shellcheck disable=SC2086
		pair $line -F -n 200
	done
	no_misuse
}

@test "the rdma_cm programs give no report" {
	across cm_ready 'steady-rping -s -C 10 -V' 'steady-rping -c -a host1 -C 10 -V'
	across cm_ready 'ucmatose -c 4' 'ucmatose -c 4 -s host1'
	across cm_ready rdma_server 'rdma_client -s host1'
	across cm_ready 'rstream -S 4096 -C 10 -I 2 -T v' 'rstream -s host1 -S 4096 -C 10 -I 2 -T v'
	across cm_ready 'udaddy -C 16' 'udaddy -C 16 -s host1'
	if slow; then
		across cm_ready 'mckey -m 239.1.1.1 -b host1' 'mckey -m 239.1.1.1 -b host2 -s'
		across cm_ready rdma_xserver 'rdma_xclient -s host1'
		across cm_ready 'rstream -S 300000 -C 20 -I 2 -T v' 'rstream -s host1 -S 300000 -C 20 -I 2 -T v'
		across cm_ready 'riostream -S 4096 -C 10 -I 2' 'riostream -s host1 -S 4096 -C 10 -I 2'
		across cm_ready 'ib_write_bw -F -R -n 50' 'ib_write_bw -F -R -n 50 host1'
	fi
	no_misuse
}

@test "UCX gives no report" {
	local runs=(rc_x:tag_bw:200000 rc_v:ucp_put_lat:8) line port
	require ucx_perftest
	# A long ucp_put_bw is rightly reported: it marks its last message in a buffer that is in flight.
	! slow || runs=({rc_x,rc_v,dc_x,ud_x}:{tag_lat:4096,tag_bw:200000,ucp_put_lat:8,ucp_put_bw:8,ucp_get:4096,ucp_fadd:8})
	for line in "${runs[@]}"; do
		IFS=: read -r transport test size <<<"$line"
		port=$(free_port)
		UCX_TLS=$transport across "listening $port" "ucx_perftest -p $port" \
			"ucx_perftest host1 -p $port -t $test -s $size -n 100 -w 10"
	done
	no_misuse
}

@test "libfabric gives no report" {
	local endpoint port
	require fi_pingpong
	for endpoint in msg $(slow && echo rdm); do
		port=$(free_port)
		set -- "fi_pingpong -p verbs -e $endpoint -c -I 20 -S 65536"
		across "listening $port" "$1 -B $port" "$1 -P $port host1"
	done
	no_misuse
}

@test "Open MPI gives no report" {
	require_slow
	require mpirun "$BUILD/examples/mpi-exchange"
	UCX_TLS=rc_x,self on host1 mpirun --allow-run-as-root --oversubscribe --bind-to none \
		--host host1:2,host2:2 --mca pml ucx --mca osc ucx --mca btl self \
		"$BUILD/examples/mpi-exchange" >mpi.log
	[[ $(grep -c ': correct$' mpi.log) == 4 ]]
	no_misuse
}
