#!/usr/bin/env bash
# Connections a second through rdma_cm, one after another between two hosts. Each resolves its
# address and its route, makes a QP at both ends, connects, disconnects and destroys all of that.
source "$(dirname "$0")/common.sh"

COUNT=3000

listens() {
	ibweave status --json | jq -en 'input | any(.cm_ids[]; .state == "listening")' >/dev/null
}

connections() {
	timeout 120 ibweave run --host host1 verbs-cm_churn 7000 "$COUNT" 1 &
	local server=$!
	until listens; do
		kill -0 "$server"
		sleep 0.01
	done
	timeout 120 ibweave run --host host2 verbs-cm_churn 7000 "$COUNT" 1 host1
	wait "$server"
}

ibweave up --hosts 2
measure "rdma_cm connect and disconnect" "a second" connections "at least 2000"
