#!/usr/bin/env bats
# rdma-core's own test suite, as Debian installs it.
load common

# A test may skip only for want of something that docs/compatibility.md lists.
WANTING='Ethernet|RoCE|No supported port|dmabuf|cuda|huge pages|^test_odp.*_atomic_|Extended QP is not supported|All gid indices populated'

run_suite() {
	[[ -d /usr/share/doc/rdma-core/tests ]] || skip "rdma-core's tests are not installed"
	timeout -k 2 380 ibweave run --hosts 2 ${ROCE:+--roce} "$SOURCE/tests/pyverbs-runner" "$@" >results 2>errors
	run -1 grep -P '\tFAIL\t' results
}

@test "the generic tests pass" {
	run_suite 'test_[!m]*' 'test_mr'
	run -1 grep -viE "$WANTING" <(grep -P '\tskip\t' results)
	(($(grep -cP '\tpass\t' results) >= 141))
}

@test "the mlx5 tests pass, DevX's traffic and indirect keys among them" {
	run_suite 'test_mlx5_*'
	(($(grep -cP '\tpass\t' results) >= 28))
	grep -qP 'devx_rc_qp_send_imm_traffic\tpass' results
	run -1 grep -vP '\tpass\t' <(grep -E 'mkey_(list|interleaved)' results)
}

# There, it is raw Ethernet QPs that stand for Ethernet.
@test "on RoCE too, the generic tests pass" {
	local files=(test_{addr,device,rdmacm,qp,qpex})
	! slow || files=('test_[!m]*' test_mr)
	ROCE=yes run_suite "${files[@]}"
	run -1 grep -viE "Raw Packet|QP type 8|tag.matching|${WANTING#*RoCE|No supported port|}" \
		<(grep -P '\tskip\t' results)
	grep -P '^test_addr.*roce\tpass\t' results
}

@test "a running QP's UDP source port can be changed" {
	[[ -d /usr/share/doc/rdma-core/tests ]] || skip "rdma-core's tests are not installed"
	timeout -k 2 120 ibweave run --roce ibweave capture -w all.pcap -- \
		"$SOURCE/tests/pyverbs-runner" test_mlx5_udp_sport >results
	grep -P '\tpass\t' results
	python3 "$BATS_TEST_DIRNAME/packets.py" all.pcap | jq -se 'any(.udp_sport == 55555)'
}
