# What the tests of OpenSM and the diagnostics share: `load management`, after `load common`.

# start_opensm HOST [OPTION...]: $! is its id, and HOST.log its log. A loaded machine is no timeout.
start_opensm() {
	mkdir -p "cache-$1"
	OSM_CACHE_DIR=$PWD/cache-$1 OSM_TMP_DIR=$PWD/cache-$1 \
		start "$1.out" "$1" opensm -F /dev/null -f "$PWD/$1.log" -d 2 -t 5000 "${@:2}"
}

# await_log HOST TEXT
await_log() {
	eventually grep -qs "$2" "$1.log" || { tail -n 20 "$1.out" "$1.log" && false; }
}

# manage HOST [OPTION...]: starts OpenSM, and waits until it has brought the subnet up.
manage() {
	start_opensm "$@"
	await_log "$1" 'SUBNET UP'
}

# port_field HOST NAME: a line of ibstat's, such as "Base lid".
port_field() {
	on "$1" ibstat | sed -n "s/^\s*$2: //p"
}

port_is() {
	[[ $(port_field "$1" State) == "$2" ]]
}

# value NAME: the value of a "NAME:.....VALUE" line on standard input.
value() {
	sed -n "s/^\s*$1:\?\.\.*//p"
}

# shows PATTERN COMMAND...: the command succeeds on host1, and a line of its output matches.
shows() {
	local text
	if ! text=$(on host1 "${@:2}" 2>&1) || ! grep -qE -e "$1" <<<"$text"; then
		printf '%s\ndoes not show: %s\n%s\n' "${*:2}" "$1" "$text"
		return 1
	fi
}
