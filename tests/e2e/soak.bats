#!/usr/bin/env bats
# Programs that are killed, stopped, forked and replaced in mid-request hurt nobody else.

load common

@test "a short soak finds no wrong byte, lost completion, hang or leak" {
	run -0 timeout -k 2 200 ibweave run --fat-tree 4,2 verbs-soak --kills 50
	[[ $output =~ 50\ kills.*\ [1-9][0-9]*\ exits,\ [1-9][0-9]*\ device\ deaths ]]
}

@test "a sender that is stopped and overtaken on an SRQ starts its message again" {
	timeout -k 2 120 ibweave run --hosts 1 --adapters 2 verbs-overtaken
}
