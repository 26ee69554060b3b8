#!/usr/bin/env bats
# What `explain` gives as the cause of a route that ends short.

load common
load management

RETRY_EXCEEDED=12

# ends_because TEXT: the one failure is a no-route whose detail has that.
ends_because() {
	ibweave explain --json | holds "map(.rule) == [\"no-route\"] and (.[0].detail | contains(\"$1\"))"
}

@test "the peer's LID has changed" {
	ibweave up --hosts 1 --adapters 2
	run "-$RETRY_EXCEEDED" on host1 verbs-one_write 0 \
		"echo 'Baselid \"host1 mlx5_1\"[1] 77' | ibweave console"
	ends_because 'has changed to 77'
}

@test "the peer is on another subnet" {
	cat >rails.net <<-'END'
		Switch 4 "left"
		[1] "h mlx5_0"[1]

		Switch 4 "right"
		[1] "h mlx5_1"[1]

		Hca 1 "h mlx5_0"
		[1] "left"[1]

		Hca 1 "h mlx5_1"
		[1] "right"[1]
	END
	ibweave up --topology rails.net
	run "-$RETRY_EXCEEDED" on h verbs-one_write 0
	ends_because 'h mlx5_1 port 1, which is on another subnet'
}

# The IBA's SL to VL mapping: VL 15 is for SMPs, so a data packet that is mapped there is discarded.
@test "an SL that is mapped to VL 15 carries no data" {
	ibweave up --hosts 1 --adapters 2 --sm none
	printf '%s\n' 'qos TRUE' 'qos_sl2vl 0,1,15,3,0,0,0,0,0,0,0,0,0,0,0,0' >qos.conf
	manage host1 -F qos.conf
	on host1 verbs-one_write 3
	run "-$RETRY_EXCEEDED" on host1 verbs-one_write 2
	ends_because 'maps SL 2 to VL 15'

	# An ACK has the SL of the responder's own address vector.
	run "-$RETRY_EXCEEDED" on host1 verbs-one_write 3,2
	ibweave explain --json | holds '.[-1].detail | test("the answer does not: .*maps SL 2")'
}
