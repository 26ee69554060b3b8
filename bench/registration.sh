#!/usr/bin/env bash
# Registering memory and deregistering it, which moves its touched pages there and back.
# shellcheck disable=SC2317 # compare and measure call this function.
source "$(dirname "$0")/common.sh"

took() { timeout 120 ibweave run bench-registration "$@"; }

ibweave up --hosts 2
compare "2 MiB of touched memory" us "took $((2 << 20)) touched" \
	"touching it first" "took $((2 << 20)) touch" "at most 4"
measure "1 GiB that is untouched" us "took $((1 << 30)) untouched" "under 5000"
measure "64 bytes" us "took 64 touched" none
compare "one page, with a second thread to hold" us "took 4096 threaded" \
	"with none" "took 4096 touched" none
