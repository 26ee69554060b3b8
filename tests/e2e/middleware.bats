#!/usr/bin/env bats
# UCX, libfabric and Open MPI between hosts. Port counters show that the fabric carried the data.
#
# To try other builds of these, put them first on the PATH. IBWEAVE_SLOW_TESTS=1 runs every
# combination, and the MPI program 200 times.

load common

setup() {
	common_setup
	set -o pipefail
	ibweave up --hosts 4
	shrink_ucx_buffers
}

# carried HOST...: the bytes that the hosts' ports have sent and received.
carried() {
	local host total=0 words
	for host; do
		for words in $(on "$host" cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_{xmit,rcv}_data); do
			((total += 4 * words)) || true
		done
	done
	echo "$total"
}

# carries BYTES COMMAND...: the command succeeds, and moves at least so much through host2's port.
carries() {
	local before after
	before=$(carried host2)
	"${@:2}"
	after=$(carried host2)
	echo "$((after - before)) bytes for: ${*:2}"
	((after - before >= $1))
}

no_complaints() {
	! grep -E 'UCX +(WARN|ERROR)' "$@"
}

# ucx_pair TEST SIZE [OPTION...]
ucx_pair() {
	local port server
	port=$(free_port)
	start server.log host1 ucx_perftest -p "$port" "${@:3}"
	server=$!
	eventually listening "$port"
	on host2 ucx_perftest host1 -p "$port" -t "$1" -s "$2" -n 200 -w 10 "${@:3}" 2>&1 | tee client.log
	wait "$server"
	cat server.log
	grep -q '^Final:' client.log
	no_complaints server.log client.log
}

# ucx_tests TEST:SIZE...: those, or all in a slow run.
ucx_tests() {
	local test
	require ucx_perftest
	! slow || set -- tag_{lat,bw}:{8,4096,200000} ucp_put_lat:8 \
		ucp_{put_bw,get}:{8,200000} ucp_{add,fadd,swap,cswap}:{4,8} ucp_am_lat:8 stream_bw:20000
	for test; do
		carries $((200 * ${test#*:})) ucx_pair "${test%:*}" "${test#*:}"
	done
}

@test "UCX opens the adapter with DevX, and finds all its atomics" {
	require ucx_info
	UCX_LOG_LEVEL=debug on host1 ucx_info -d -t rc_mlx5 >info.log
	grep -i 'mlx5_0: opened DEVX md' info.log
	[[ $(grep -cE 'atomic_f?(add|and|or|xor|swap|cswap): 32, 64 bit' info.log) == 10 ]]
}

@test "UCX over verbs" {
	UCX_TLS=rc_v ucx_tests tag_lat:8 ucp_put_bw:200000 ucp_fadd:8
}

@test "UCX over rc_mlx5" {
	UCX_TLS=rc_x ucx_tests tag_bw:200000 ucp_put_lat:8 ucp_get:4096 ucp_cswap:8 ucp_swap:4
}

@test "UCX over ud_mlx5" {
	UCX_TLS=ud_x ucx_tests tag_bw:20000 ucp_get:4096
}

@test "UCX over dc_mlx5" {
	UCX_TLS=dc_x ucx_tests tag_bw:200000 ucp_fadd:8
}

@test "UCX chooses the fabric by itself, not TCP or shared memory" {
	ucx_tests tag_bw:4096 ucp_put_bw:200000
}

@test "UCT rings doorbells that only the watcher sees" {
	require ucx_perftest
	carries 1600 ucx_pair am_lat 8 -x rc_mlx5 -d mlx5_0:1
}

fabric_pair() {
	local port server
	port=$(free_port)
	start server.log host1 fi_pingpong "$@" -B "$port"
	server=$!
	eventually listening "$port"
	on host2 fi_pingpong "$@" -P "$port" host1
	wait "$server"
}

@test "libfabric's verbs provider, with connected and reliable datagram endpoints" {
	require fi_pingpong
	carries $((2 * 20 * 65536)) fabric_pair -p verbs -e msg -c -I 20 -S 65536
	carries $((2 * 20 * 65536)) fabric_pair -p verbs -e rdm -c -I 20 -S 65536
}

@test "libfabric's reliable datagrams run on a second adapter" {
	require fi_pingpong
	ibweave down
	ibweave up --hosts 2 --adapters 2
	fabric_pair -p verbs -e rdm -d mlx5_1 -c -I 20 -S 65536
	(($(on host2 cat /sys/class/infiniband/mlx5_1/ports/1/counters/port_rcv_data) * 4 >= 20 * 65536))
}

# mpi SLOTS [OPTION...]: the example, with that many ranks on each of four hosts.
mpi() {
	require mpirun
	[[ -x $BUILD/examples/mpi-exchange ]] || skip "Open MPI's headers are not installed"
	on host1 mpirun --allow-run-as-root --oversubscribe --bind-to none \
		--host "host1:$1,host2:$1,host3:$1,host4:$1" --mca pml ucx --mca osc ucx --mca btl self \
		"${@:2}" "$BUILD/examples/mpi-exchange" 2>&1 | tee mpi.log
	grep -qx "$((4 * $1)) ranks on host1 .*host4" mpi.log
	[[ $(grep -c ': correct$' mpi.log) == 4 ]]
	no_complaints mpi.log
}

@test "Open MPI runs 8 ranks on 4 hosts" {
	local round rounds=1
	! slow || rounds=${MPI_ROUNDS:-200}
	for ((round = 0; round < rounds; round++)); do
		UCX_TLS=rc_x,sm,self carries $((2 << 20)) mpi 2
	done
}

@test "Open MPI runs over dc_mlx5" {
	UCX_TLS=dc_x,self carries $((2 << 20)) mpi 1
}

@test "Open MPI's atomics need no help from their target" {
	require mpirun
	[[ -x $BUILD/examples/mpi-passive_target ]] || skip "Open MPI's headers are not installed"
	UCX_TLS=rc_x,self on host1 mpirun --allow-run-as-root --oversubscribe --bind-to none \
		--host host1,host2 --mca pml ucx --mca osc ucx --mca btl self \
		"$BUILD/examples/mpi-passive_target" 2>&1 | tee mpi.log
	grep -x 'found 1000 and -1' mpi.log
	grep -x 'left 1003 and 2, beside 0' mpi.log
}

@test "an OpenSHMEM put after a weak fence lands in its word, and no memory of ours counts as static" {
	require mpirun
	[[ -x $BUILD/examples/mpi-fence ]] || skip "Open MPI's headers are not installed"
	UCX_TLS=rc_x,self UCX_RC_FENCE=weak on host1 mpirun --allow-run-as-root --oversubscribe \
		--bind-to none --host host1,host2 --mca pml ucx --mca osc ucx --mca btl self \
		--mca memheap_base_verbose 5 "$BUILD/examples/mpi-fence" >mpi.log 2>segments.log
	[[ $(<mpi.log) == $'PE 1 has 7 in word 0\nPE 1 has 1 in word 1' ]]
	# Its own heap is at ff000000.
	grep -m 1 -P ' add: (?!ff000000)' segments.log | grep mpi-fence
}
