#!/usr/bin/env bats
# Topology files, and `ibweave topology` and `link`.

load common

FILES=$SOURCE/tests/topologies
SAMPLES=$SOURCE/../shared/samples/topologies

# Every node and every end of a cable in a dump, a line each, whatever the order and the spacing.
graph_of() {
	sed -E 's/\[ext [0-9]+\]//g; s/[[:space:]]+/ /g; s/ $//' "$1" | awk '
		/^(vendid|devid)=/ { keys = keys " " $1 }
		/^(switch|ca|rt)guid=/ { keys = keys " " $1 }
		/^(Switch|Ca|Rt) [0-9]+ "/ { node = $3; print $0 keys; keys = "" }
		/^\[[0-9]+\]/ { print node, $0 }' | sort
}

# The same for a listing. A port without a cable has no rate to keep.
listing_of() {
	grep -E '^(SW|CA|RT) ' "$1" | sed -E "s/ +/ /g; s/ [0-9?]+x? [A-Z0-9?]+ '/ '/" | sort
}

# rediscover FILE: ibnetdiscover, inside a fabric made from FILE, finds what FILE says.
rediscover() {
	local form=graph_of options=()
	[[ $1 != *.ports ]] || { form=listing_of && options=(-p); }
	timeout 120 ibweave run --topology "$1" ibnetdiscover "${options[@]}" >found
	"$form" "$1" >expected
	[[ -s expected ]]
	"$form" found | diff expected -
}

@test "check counts switches, adapters and links" {
	run -0 ibweave topology check "$FILES/lab.topo"
	[[ $output == '2 switches, 4 adapters in 3 hosts, 8 links' ]]
	run -0 ibweave topology check --json - <"$FILES/lab.ports"
	holds '. == {switches: 1, adapters: 2, links: 2}' <<<"$output"
}

@test "a contradiction gets its file, line and cause, and starts nothing" {
	head -n 20 "$FILES/lab.topo" >cut.topo
	run -1 ibweave topology check cut.topo
	[[ $output == 'ibweave: cut.topo:13: port 1 of "S-0200aa0000000010" is cabled to'*'cut off?' ]]
	run -125 ibweave run --topology cut.topo touch started
	[[ $output == *cut.topo:13:* && ! -e started ]]
}

@test "a file that includes itself is refused" {
	echo 'include "loop.net"' >loop.net
	run -1 ibweave topology check loop.net
	[[ $output == *'loop.net:1: files nest more than 16 deep'* ]]
}

@test "ibnetdiscover gives back a dump and a listing" {
	rediscover "$FILES/lab.topo"
	rediscover "$FILES/lab.ports"
}

# Each cabled port of a fabric, with its LID, rate and peer.
links_in() {
	timeout 120 ibweave run --topology "$1" iblinkinfo -l | grep LinkUp | sort
}

@test "iblinkinfo's two forms and OpenSM's subnet list give the same fabric again" {
	local file form
	for file in "$FILES"/lab.{topo,links,lst} "$SAMPLES"/{mixed-2021-lab,ndr-2025-dgx}.topo; do
		[[ -f $file ]] || continue
		links_in "$file" >expected
		[[ -s expected ]]
		for form in '' -l; do
			ibweave run --topology "$file" iblinkinfo $form >links
			links_in links | diff expected -
		done
	done
	OSM_CACHE_DIR=$PWD OSM_TMP_DIR=$PWD ibweave run --fat-tree 4,3 --sm none \
		sh -c 'opensm --once -D 0x43 -f log --dump_files_dir . >&2; iblinkinfo -l' | sort >expected
	links_in opensm-subnet.lst | diff expected -
}

@test "Slurm's hosts have their names, and their rails" {
	run -0 ibweave topology check "$FILES/lab.conf"
	[[ $output == '4 switches, 12 adapters in 9 hosts, 15 links' ]]
	run -0 ibweave run --topology "$FILES/lab.conf" --host gpu09 sh -c 'hostname; ls /sys/class/infiniband'
	[[ $output == $'gpu09\nmlx5_0\nmlx5_1' ]]
}

@test "dump writes what ibnetdiscover does, without the links that are down" {
	ibweave up --topology "$FILES/lab.topo"
	ibweave link down lid:9:7
	ibweave topology dump >dumped
	on alpha ibnetdiscover >found
	diff <(grep -v '^#' found | sort) <(grep -v '^#' dumped | sort)
	[[ $(ibweave topology check --json dumped | jq .links) == 7 ]]
}

@test "adapters whose descriptions start with one word make a host" {
	ibweave up --topology - <"$FILES/lab.topo"
	[[ $(on alpha cat /sys/class/infiniband/mlx5_{0,1}/node_desc) == $'alpha mlx5_0\nalpha mlx5_1' ]]
	[[ $(on beta-1 cat /sys/class/infiniband/mlx5_0/ports/{1,2}/lid) == $'0x20\n0x22' ]]
}

@test "link down and up move one cable, or all of a host's" {
	states() { on host1 cat /sys/class/infiniband/mlx5_{0,1}/ports/1/state | xargs; }
	ibweave up --hosts 2 --adapters 2
	ibweave link down leaf1:2
	[[ $(states) == '4: ACTIVE 1: DOWN' ]]
	ibweave link down host1
	[[ $(states) == '1: DOWN 1: DOWN' ]]
	ibweave link up 'host1 mlx5_1'
	[[ $(states) == '1: DOWN 4: ACTIVE' ]]
	ibweave link up leaf1
	[[ $(states) == '4: ACTIVE 4: ACTIVE' ]]
}

@test "check and status both count a loopback plug as a link" {
	printf 'Switch 2 "s"\n[1] "h"\n[2] "s"[2]\nCa 1 "h"\n[1] "s"[1]\n' >plug.net
	[[ $(ibweave topology check --json plug.net | jq .links) == 2 ]]
	[[ $(ibweave run --topology plug.net ibweave status --json | jq '.links | length') == 2 ]]
}

@test "link names what it cannot find" {
	ibweave up
	run -1 ibweave link down host9
	[[ $output == *"no node is called 'host9'"*host2*leaf1* ]]
	run -1 ibweave link down leaf1:30
	[[ $output == *'port 30 has no cable' ]]
	run -2 ibweave link sideways host1
}

@test "each public sample has its published counts, and ibnetdiscover gives it back" {
	[[ -f $SAMPLES/SOURCES.tsv ]] || skip "the samples are not there"
	local file counts checked=0
	while read -r file counts; do
		echo "$file"
		[[ $(ibweave topology check --json "$SAMPLES/$file" | jq -r '[.switches, .adapters, .links] | join(" ")') == "$counts" ]]
		# Newer libibmad opens no port that lacks a cable.
		[[ $counts == *' 0' ]] || rediscover "$SAMPLES/$file"
		checked=$((checked + 1))
	done < <(awk -F '\t' '!/^(#|file)/ { print $1, $5, $6, $7 }' "$SAMPLES/SOURCES.tsv")
	((checked))
}
