# Machines for --netdev, made of namespaces: `source` this.
#
# A lab is a user and a network namespace that nothing leaves. Each machine in it has network, PID,
# mount, IPC and UTS namespaces and a runtime folder of its own, and a user without capabilities.
# Machine N is called mN, and its eth0 has 192.0.2.N/24 and 2001:db8::N/64, with an MTU of 9000.

PATH=$PATH:/usr/sbin:/sbin
MACHINES_SOURCE=$(realpath "${BASH_SOURCE[0]}")
export MACHINES_SOURCE

lab_is_possible() {
	unshare --user --map-root-user --net --mount --pid --fork --mount-proc sh -ec '
		ip link add name a type veth peer name b
		ip link add name c type bridge
		mount -t sysfs sysfs /sys
		unshare --user --map-user=1000 true' 2>/dev/null
}

# hold NAME COMMAND...: runs a command that ends in `hold_on`, and waits until it has got there.
hold() {
	local ready=$LAB/$1.ready
	mkfifo "$ready"
	"${@:2}" >"$ready" 3>&- &
	echo "$!" >"$LAB/$1.holder"
	read -r <"$ready"
}

# Keeps its namespaces in being, and reaps their orphans.
hold_on() {
	echo
	exec >&-
	while :; do
		read -r <"$LAB/never" || true
	done
}

# lab_open FOLDER
lab_open() {
	export LAB=$1
	mkdir -p "$LAB"
	mkfifo "$LAB/never"
	# shellcheck disable=SC2016 # the inner shell expands it
	hold lab unshare --user --map-root-user --net bash -c 'source "$MACHINES_SOURCE"; hold_on'
}

# Ends every process of every machine.
lab_close() {
	local file
	for file in "$LAB"/*.holder; do
		kill -KILL "$(<"$file")" || true
		wait "$(<"$file")" || true
	done 2>/dev/null
}

# as_lab COMMAND...: as the lab's root, in its network, where the switch is.
as_lab() {
	nsenter --target "$(<"$LAB/lab.holder")" --user --net --preserve-credentials "$@"
}

# admin N COMMAND...: as the lab's root, in a machine's network.
admin() {
	as_lab nsenter --target "$(<"$LAB/m$1.pid")" --net "${@:2}"
}

# machine N COMMAND...: as the machine's user, for $LIMIT seconds at most.
machine() {
	as_lab nsenter --target "$(<"$LAB/m$1.pid")" --net --mount --pid --ipc --uts --user \
		--preserve-credentials --wd="$PWD" env IBWEAVE_RUNTIME_DIR="$LAB/m$1" \
		timeout -k 2 "${LIMIT:-120}" "${@:2}"
}

machine_boot() {
	hostname "m$1"
	ip link set lo up
	# A link-local address would be unusable for its first second or two.
	sysctl -qw net.ipv6.conf.{all,default}.accept_dad=0
	mount -t sysfs sysfs /sys
	# shellcheck disable=SC2016
	exec unshare --user --map-user=1000 --map-group=1000 bash -c 'source "$MACHINES_SOURCE"; hold_on'
}

# machine_add N: it has no interface yet.
machine_add() {
	local holder
	# shellcheck disable=SC2016
	hold "m$1" nsenter --target "$(<"$LAB/lab.holder")" --user --net --preserve-credentials \
		unshare --net --mount --pid --ipc --uts --kill-child --mount-proc \
		bash -ec 'source "$MACHINES_SOURCE"; machine_boot "$0"' "$1"
	holder=$(<"$LAB/m$1.holder")
	pgrep -P "$holder" >"$LAB/m$1.pid"
}

# interface_up N NAME NUMBER
interface_up() {
	admin "$1" ip -batch - <<-EOF
		address add 192.0.2.$3/24 dev $2
		address add 2001:db8::$3/64 dev $2 nodad
		link set $2 mtu 9000 up
	EOF
}

is_running() {
	[[ $(admin "$1" ip -brief link show "$2") == *' UP '* ]]
}

# plug N NAME NUMBER: gives a machine an interface on the switch, whose port is pNUMBER.
plug() {
	as_lab ip -batch - <<-EOF
		link add name p$3 mtu 9000 master switch type veth peer name $2 netns $(<"$LAB/m$1.pid")
		link set p$3 up
	EOF
	interface_up "$@"
	until is_running "$1" "$2"; do sleep 0.02; done
}

# machines_on_switch COUNT
machines_on_switch() {
	local n
	as_lab ip link add name switch up type bridge mcast_snooping 0
	for ((n = 1; n <= $1; n++)); do
		machine_add "$n"
		plug "$n" eth0 "$n"
	done
}

# Two, with a veth pair and nothing else between them.
machines_on_cable() {
	machine_add 1
	machine_add 2
	as_lab ip link add name eth0 netns "$(<"$LAB/m1.pid")" type veth \
		peer name eth0 netns "$(<"$LAB/m2.pid")"
	interface_up 1 eth0 1
	interface_up 2 eth0 2
	until is_running 1 eth0 && is_running 2 eth0; do sleep 0.02; done
}

# split_datagrams N...: a veth carries a datagram of many packets whole, and nftables would drop it so.
split_datagrams() {
	local n
	for n; do
		admin "$n" ip link set eth0 gso_max_segs 1
	done
}

# lose PERCENT N...: each machine loses so many of the RoCE packets that reach it.
lose() {
	local n test="< $1"
	(($1 < 100)) || test='>= 0'
	for n in "${@:2}"; do
		admin "$n" nft -f - <<-EOF
			flush ruleset
			table inet lab {
				chain input {
					type filter hook input priority filter
					udp dport 4791 numgen random mod 100 $test counter drop
				}
			}
		EOF
	done
}

# machine_listens N PORT
machine_listens() {
	local net
	net=/proc/$(<"$LAB/m$1.pid")/net
	grep -qsE ":$(printf %04X "$2") 0+:0000 0A" "$net/tcp" "$net/tcp6"
}
