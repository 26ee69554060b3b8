#!/usr/bin/env bats
# `ibweave capture`. packets.py checks the lengths and CRCs of every packet that it prints.
# shellcheck disable=SC2016 # jq's and inner shells' variables

load common

BUGS=$BUILD/examples/bugs

# end NAME ID: stops that capture, and decodes it.
end() {
	stop_capture "$2"
	decode "$1"
}

decode() {
	python3 "$BATS_TEST_DIRNAME/packets.py" "$1.pcap" >"$1.json"
}

# captured COMMAND...: the data packets of a function's or a program's run are in all.json.
captured() {
	local capture
	start_capture all --kind data
	capture=$!
	"$@"
	end all "$capture"
}

# shows FILTER: of the array of packets in all.json, on one line.
shows() {
	jq -rs "[$1] | flatten | join(\" \")" all.json
}

rping_pair() {
	start server.log host1 steady-rping -s -C 2 -S 5000 -V
	eventually cm_listening
	on host2 steady-rping -c -a host1 -C 2 -S 5000 -V >client.log 2>&1
	wait "$!"
}

@test "tshark decodes rping and saquery, with the CM handshake and RMPP segments" {
	require tshark rping
	ibweave up --fat-tree 4,2
	start_capture all
	capture=$!
	rping_pair
	on host2 saquery >/dev/null
	on host2 ibnetdiscover >/dev/null
	end all "$capture"

	tshark -r all.pcap -T fields -E separator='|' -e _ws.col.Info -e infiniband.rmpp.rmpptype \
		-e infiniband.rmpp.segmentnumber -e _ws.malformed -e _ws.expert >decoded
	[[ $(wc -l <decoded) == $(wc -l <all.json) ]]
	# Wireshark takes each RMPP segment to start with a record, and warns of the text it then finds.
	run -1 grep -vE '\|\|$|NodeRecord.*\|\|[^|]*: Trailing stray characters$' decoded
	[[ $(grep -o '^CM: [A-Za-z]*' decoded | head -n 3 | xargs) == 'CM: ConnectRequest CM: ConnectReply CM: ReadyToUse' ]]
	for text in 'CM: DisconnectRequest' 'RC Send Only' 'RC RDMA Read Response First' \
		'RC RDMA Write Last' 'RC Acknowledge' 'SubnGetResp(NodeInfo)'; do
		grep -qF "$text" decoded
	done
	segments=$(grep -F 'GetTableResp(NodeRecord)|0x01|' decoded | cut -d '|' -f 3)
	# shellcheck disable=SC2086
	[[ $(printf '%d ' $segments) == '1 2 3 4 5 6 7 8 ' ]]
}

@test "messages are cut at the MTU, numbered, acknowledged, and carry their data" {
	require rping
	ibweave up
	captured rping_pair
	[[ $(shows 'map(select(.op != "ack"))[:4][] | "\(.slid):\(.op)/\(.length)"') == \
		'2:send-only/16 1:read/0 2:response-first/4096 2:response-last/904' ]]
	# Host 1 writes back what it read.
	data=$(shows 'map(select(.op | test("^response")))[:2] | map(.payload) | add')
	[[ $data == $(printf 'rdma-ping-0: ABC' | od -An -tx1 | tr -d ' ')* ]]
	[[ $(shows 'map(select(.op | test("^write")))[:2] | map(.payload) | add') == "$data" ]]
	# Its requests: a read of two packets, a send, a write of two packets, a send.
	[[ $(shows 'map(select(.slid == 1 and (.op | test("^(read|send|write)"))))
		| .[0].psn as $first | .[:6][] | (.psn - $first + 16777216) % 16777216') == '0 2 3 4 5 6' ]]
	[[ $(shows '.[] | select(.wants_ack and .op != "read") | .psn' | xargs -n 1 | sort) == \
		$(shows '.[] | select(.op == "ack" and .syndrome == 31) | .psn' | xargs -n 1 | sort) ]]
}

@test "UC, UD, DC and the GRH" {
	ibweave up
	captured pair ib_send_bw -F -n 5 -c UC -s 2049 -m 1024
	[[ $(shows '.[:4][] | .service, .op, .length') == 'UC send-first 1024 UC send-middle 1024 UC send-last 1 UC send-first 1024' ]]
	captured pair ibv_ud_pingpong -n 1 -s 100 -g 0
	[[ $(shows '.[] | .service, .op, .grh, .qkey, .length') == 'UD send-only true 286331153 100 UD send-only true 286331153 100' ]]
	captured pair ib_write_bw -F -n 5 -c DC -s 10
	[[ $(shows '.[:2][] | .service, .op, .length') == 'RC write-only 10 RC ack 0' ]]
	captured pair ibv_rc_pingpong -n 1 -s 1 -g 0
	[[ $(shows 'map(select(.slid == 1) | [.op, .grh]) | sort') == 'ack true send-only true' ]]
}

@test "immediate data, invalidation, gathering, atomics, multicast, XRC and the PSN's wrap" {
	ibweave capture -w all.pcap --adapters 2 -- verbs-captured
	decode all
	[[ $(shows '.[] | "\(.op)/\(.length)"') == "send-first/256 send-last/256 ack/0 write-first/256 \
write-last/2 ack/0 send-only/0 ack/0 compare-swap/0 atomic-ack/0 send-only/5 write-only/10 ack/0" ]]
	[[ $(shows '.[:10][].psn') == '16777215 0 0 1 2 2 3 3 4 4' ]]
	[[ $(shows '.[:10][].msn // empty') == '1 2 3 4' ]]
	[[ $(shows '.[] | .immediate, .original, .compare, .swap_add | values') == '11 12 14 15 13 16' ]]
	[[ $(shows '.[1].invalidated > 0, .[3].dma_length, .[3].payload[-4:], .[4].payload') == 'true 258 0001 0203' ]]
	[[ $(shows '.[10] | .dlid, .qpn, .grh') == '49153 16777215 true' ]]
	[[ $(shows '.[11:][] | .service, .srqn > 0, .dma_length == 10') == 'XRC true true XRC false false' ]]
}

@test "NAKs and retries" {
	for bug in write_past_end:98 misaligned_atomic:97 'no_receive:44 44 44 44' own_psn:96 swapped_lid:; do
		run -1 ibweave capture -w all.pcap --hosts 2 -- "$BUGS/${bug%:*}"
		decode all
		[[ $(shows '.[].syndrome // empty') == "${bug#*:}" ]]
	done
	[[ $(shows '.[] | .dlid') == '256 256 256 256' ]]
}

@test "a wrong PSN gets its NAK once a drop fault lets the request through" {
	ibweave up
	ibweave fault add drop --traffic data --count 1
	fails() { ! on host1 "$BUGS/own_psn"; }
	captured fails
	[[ $(shows '.[:3][] | .op, .psn') == 'write-only 8192 write-only 8192 ack 4096' ]]
	[[ $(shows '.[].syndrome // empty') == 96 ]]
}

@test "each of several captures has its own filter" {
	ibweave up --hosts 3
	start_capture all
	all=$!
	start_capture one --host HOST3 --kind sa,Perf
	one=$!
	on host1 saquery -c >/dev/null
	on host3 saquery -c >/dev/null
	on host1 perfquery 3 >/dev/null
	on host3 smpquery -D nodeinfo 0,1 >/dev/null
	end one "$one"
	end all "$all"
	[[ $(jq -j '"\(.slid)>\(.dlid) "' one.json) == '3>4 4>3 1>3 3>1 1>3 3>1 ' ]]
	[[ $(shows '.[].vl') == '0 0 0 0 0 0 0 0 15 15' ]]
}

@test "-w - keeps the command's output out of the stream, and -c ends it" {
	ibweave capture -w - -c 3 -- sh -c 'saquery -c; saquery -c; exit 7' >all.pcap 2>log || status=$?
	((status == 7))
	decode all
	[[ $(wc -l <all.json) == 3 && $(grep -c 'SA ClassPortInfo' log) == 2 ]]
	grep -q '3 packets captured, 0 dropped' log
	# With nothing to write, it still notices that its reader has gone.
	timeout 60 ibweave capture -w - | head -c 24 >header
	((PIPESTATUS[0] == 0))
}

@test "a program waits for a reader that keeps up, and not for one that is stopped or killed" {
	ibweave up
	# 5,000 packets and their ACKs are more than twice the ring.
	start_capture all
	capture=$!
	pair ib_write_bw -F -n 5000 -s 8
	kill -TERM "$capture"
	wait "$capture"
	grep -q ' 10000 packets captured, 0 dropped' all.log

	start_capture all
	capture=$!
	kill -STOP -- "-$capture"
	pair ib_write_bw -F -n 5000 -s 8
	kill -CONT -- "-$capture"
	end all "$capture"
	grep -q ' 2048 packets captured, 7952 dropped' all.log

	start_capture all
	kill -KILL -- "-$!"
	pair ib_write_bw -F -n 5000 -s 8
	eventually sh -c '[ "$(ibweave status --json | jq .shared_bytes)" -lt 16000000 ]'
}

@test "a capture ends, whole, when its fabric does" {
	ibweave up
	start_capture all
	capture=$!
	on host1 saquery -c >/dev/null
	ibweave down
	wait "$capture"
	decode all
	[[ $(wc -l <all.json) == 2 ]]
}

@test "a mistake lists the choices, and leaves the file alone" {
	echo precious >old.pcap
	run -2 ibweave capture -w old.pcap --kind rdma
	[[ $output == *"no kind 'rdma'; the kinds are data (rc, "* ]]
	run -1 ibweave capture -w old.pcap --host host9
	[[ $output == *"no host 'host9'; the 2 hosts are host1 and host2"* ]]
	[[ $(<old.pcap) == precious ]]
	run -125 ibweave capture -w /dev/full -- true
	[[ $output == *'No space left on device'* ]]
}

@test "only capture loads libpcap" {
	run -0 ldd "$BUILD/bin/ibweave"
	[[ $output != *pcap* ]]
}

@test "the read and the FIN of a tag-matching rendezvous" {
	timeout 120 ibweave capture -w all.pcap --kind data --hosts 1 --adapters 2 -- \
		verbs-tag_matching the_rendezvous_waits_for_the_receive
	decode all
	[[ $(shows 'map(select(.op != "ack"))[-4:][] | "\(.op)/\(.length)"') == \
		'send-only/32 read/0 response-only/1000 send-only/32' ]]
}
