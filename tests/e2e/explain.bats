#!/usr/bin/env bats
# `ibweave explain`, `run --explain` and `--fail-on-error`, with the programs of examples/bugs.
# shellcheck disable=SC2016,SC2154 # inner shells' variables; bats sets $stderr

load common

PATH=$BUILD/examples/bugs:$PATH

# PROGRAM|RULE|the first line after the pid and QP|a pattern for the second line
bugs() {
	cat <<-'END'
		write_past_end|out-of-bounds|RDMA write, wr_id 7: remote access error|host1's region (rkey 0x*) covers 0x*000..0x*000; the write ends 8 bytes past it
		no_receive|no-receive|send, wr_id 7: RNR retry counter exceeded|no receive was posted on host1's qp 0x* (rnr_retry is 3)
		peer_in_init|peer-not-ready|send, wr_id 7: transport retry counter exceeded|host1's qp 0x* is still in INIT*
		own_psn|psn-mismatch|RDMA write, wr_id 7: transport retry counter exceeded|the request has PSN 0x2000, but host1's qp 0x* expects 0x1000*
		swapped_lid|no-route|RDMA write, wr_id 7: transport retry counter exceeded|the route to LID 256 ends at "leaf1" port 1*
		mtu_mismatch|mtu-mismatch|RDMA write, wr_id 7: remote invalid request error|the path MTU is 4096 here, but 1024 on *2000 bytes
		wrong_qkey|qkey-mismatch|send, wr_id 7: dropped|the Q_Key is 0, but host1's qp 0x* has 0x11111111
		no_room_for_grh|receive-too-short|receive: local length error|the message is 104 bytes with the 40 of the GRH, but * holds 64
		no_rnr_timer|missing-attribute|ibv_modify_qp: Invalid argument|the mask lacks IBV_QP_MIN_RNR_TIMER, which RC QPs need to go from INIT to RTR
		local_only_region|access-denied|RDMA read, wr_id 7: remote access error|* lacks IBV_ACCESS_REMOTE_READ, which the read needs
		stale_rkey|unknown-rkey|RDMA write, wr_id 7: remote access error|host1 has no region with rkey 0x*deregistered*
		wrong_pd|wrong-pd|RDMA write, wr_id 7: local protection error|host1's region (lkey 0x*) is in protection domain *, but qp *
		misaligned_atomic|misaligned-atomic|fetch and add, wr_id 7: remote invalid request error|*multiple of 8, and 0x*004 is not
		cq_overrun|cq-overrun|completion: CQ overrun|cq 0x* was made for 15 entries*
		busy_cq|in-use|ibv_destroy_cq: Device or resource busy|the CQ is still in use by qp 0x*
		no_listener|no-listener|rdma_connect: RDMA_CM_EVENT_REJECTED, status 8|nothing on host2 listens on TCP port 7471
	END
}

@test "each classic mistake is named, as it happens and afterwards" {
	while IFS='|' read -r program rule heading detail; do
		echo "$program"
		run -1 --separate-stderr timeout 60 ibweave run --fabric default --explain --fail-on-error "$program" </dev/null
		record=$(grep -m 1 -A 1 '^host1 pid' <<<"$stderr")
		echo "$record"
		# shellcheck disable=SC2053 # They are patterns.
		[[ $record == 'host1 pid '[0-9]*': '$heading$'\n  '$detail ]]
		[[ $(ibweave explain) == "$record"* ]]
		[[ $(ibweave explain --json | jq -r '.[].rule') == "$rule" ]]
		eventually test ! -e "$IBWEAVE_RUNTIME_DIR/default"
	done < <(bugs)
}

@test "a send that waits for ever is explained while it waits, and fails no run" {
	ibweave up
	timeout 60 ibweave run --fail-on-error sh -c '
		endless_rnr &
		until ibweave explain | grep -q "no receive was posted.*rnr_retry is 7"; do sleep 0.02; done
		kill $!'
	[[ $(ibweave explain --json | jq -c 'map([.kind, .wr_id, .count])') == '[["stall",7,1]]' ]]
}

@test "a flood is one record with a count" {
	run -0 --separate-stderr ibweave run --explain wrong_qkey
	[[ ${#stderr_lines[@]} == 3 && ${stderr_lines[2]} == *': send: dropped (99 more like it)' ]]
	[[ $(ibweave explain | tail -n 1) == '  (and 99 more like it)' ]]
	run -0 --separate-stderr ibweave run --hosts 2 --explain --json wrong_qkey
	[[ $(jq -c '[.kind, .rule, .wr_id, .count]' <<<"$stderr" | xargs) == '[drop,qkey-mismatch,7,1] [drop,qkey-mismatch,7,100]' ]]
}

@test "--fail-on-error fails a run for a silent drop, and keeps the command's own status" {
	run -1 ibweave run --hosts 2 --fail-on-error wrong_qkey
	[[ $output == *'the Q_Key is 0,'*'the run had 100 errors' ]]
	run -9 ibweave run --fail-on-error sh -c 'wrong_qkey; exit 9'
	run -1 ibweave run --fail-on-error sh -c 'wrong_qkey; ibweave down'
	[[ $output == *'the run had 100 errors' ]]
	run -125 ibweave run --json true
}

@test "--allow lets the records of some rules pass" {
	run -0 ibweave run --hosts 2 --fail-on-error --allow 'in-use, QKEY-mismatch' wrong_qkey
	[[ $output != *'the Q_Key is 0,'* ]]
	run -0 ibweave run --hosts 2 --explain --fail-on-error --allow qkey-mismatch --allow in-use wrong_qkey
	[[ $output == *'the Q_Key is 0,'* ]]
	run -1 ibweave run --hosts 2 --fail-on-error --allow qkey wrong_qkey
	run -125 ibweave run --fail-on-error --allow a,,b true
	run -125 ibweave run --allow in-use true
}

@test "leaks are listed, whether the program closes its device or is killed" {
	run -0 ibweave run --fail-on-error leaked_regions
	[[ $output == *'ibv_reg_mr: leaked'$'\n''  leaked_regions left 20 MRs on mlx5_0'*'4096 bytes'* ]]
	[[ $output == *'ibv_alloc_pd: leaked'* && $output != *ibv_create_qp* ]]
	run --separate-stderr ibweave run --fail-on-error --json sh -c '
		endless_rnr &
		until [ "$(ibweave status | grep -c RTS)" = 2 ]; do sleep 0.02; done
		kill -KILL $!; wait $! 2>/dev/null'
	[[ $(jq -r 'select(.kind == "leak").rule' <<<"$stderr" | sort -u | xargs) == 'leaked-cq leaked-mr leaked-pd leaked-qp' ]]
	[[ $(ibweave explain --json | jq 'map(select(.kind == "leak")) | length') == 0 ]]
}

@test "stock programs that work leave nothing to report" {
	port=$(free_port)
	export -f listening
	run -0 --separate-stderr ibweave run --hosts 2 --fail-on-error bash -ec '
		ibv_devinfo -v; ibstat; saquery
		ibv_rc_pingpong -n 10 -p "$1" &
		until listening "$1"; do sleep 0.02; done
		ibweave run --host host2 ibv_rc_pingpong -n 10 -p "$1" host1
		wait' - "$port"
	[[ -z $stderr ]]
}

@test "on a shared fabric a run has the failures of its descendants, orphans too, and no others" {
	ibweave up
	mkfifo go
	timeout 60 ibweave run --explain --json sh -c '
		touch ready; read -r _ <go
		(ibweave run --host host2 sh -c "read -r _ <go; write_past_end; touch ended" &)
		echo >go
		until [ -e ended ]; do sleep 0.02; done' 2>records 3>&- &
	started+=("$!")
	eventually test -e ready
	run -1 on host1 stale_rkey
	echo >go
	wait "$!"
	[[ $(jq -r '.host + " " + .rule' records) == 'host2 out-of-bounds' ]]
	[[ $(ibweave explain --json | jq -r '.[].rule' | xargs) == 'unknown-rkey out-of-bounds' ]]
}

@test "records outlive the fabric, until it starts again" {
	ibweave up --fabric lab
	run -1 ibweave run --fabric lab stale_rkey
	run -1 ibweave run --fabric lab write_past_end
	ibweave down --fabric lab
	[[ $(ibweave explain --fabric lab --json | jq -r '.[].rule' | xargs) == 'unknown-rkey out-of-bounds' ]]
	ibweave up --fabric lab
	ibweave down --fabric lab
	[[ $(ibweave explain --fabric lab --json) == '[]' ]]
}

@test "a mistyped name does not become a fabric on which nothing has failed" {
	run -125 ibweave run --fabric lba true
	run -1 ibweave down --fabric lba
	run -1 ibweave explain --fabric lba
	[[ $output == *"no fabric 'lba'" ]]
}

@test "version 1 of the journal stays readable, and a damaged or newer one is refused" {
	journal=$IBWEAVE_RUNTIME_DIR/default.failures
	cat >"$journal" <<-'END'
		{"version":1,"omitted":3,"failures":[{"host":"host2","pid":4711,"qpn":74,"wr_id":-1,
		"kind":"drop","operation":"send","outcome":"dropped","rule":"no-route",
		"detail":"at \"\u001b[2Jleaf\"","count":2,"time":1.5,"last_time":2.5}]}
	END
	run -0 ibweave explain
	[[ ${lines[0]} == 'host2 pid 4711 qp 0x4a: send, wr_id 0xffffffffffffffff: dropped' ]]
	[[ ${lines[1]} == '  at "?[2Jleaf"' && ${lines[3]} == *'3 more failures did not fit'* ]]
	truncate -s 20 "$journal"
	run -1 ibweave explain
	[[ $output == *'default.failures: at byte 20'* ]]
	echo '{"version":2}' >"$journal"
	run -1 ibweave explain
	[[ $output == *'needs a newer ibweave' ]]
}
