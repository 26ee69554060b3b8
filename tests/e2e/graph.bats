#!/usr/bin/env bats
# `ibweave graph`.

load common

# The lines with an attribute like this, as Graphviz reads them: "UPPER LOWER LABEL".
lines_with() {
	gvpr "E [$1] { print(tail.label, ' ', head.label, hasAttr(\$, \"xlabel\") ? \$.xlabel : \"\") }" \
		<(ibweave graph "${@:2}") | sed 's/ *$//' | sort
}

setup() {
	common_setup
	require dot gvpr
}

@test "down links and the route are marked" {
	ibweave up --fat-tree 4,2
	ibweave link down leaf1:3
	[[ $(lines_with 'style == "dashed"') == 'spine1 leaf1' ]]
	run -0 lines_with 'color == "#e08600"' --from host1 --to host8
	[[ $output == $'leaf1 host1\nleaf4 host8\nspine2 leaf1\nspine2 leaf4' ]]
	ibweave link down host8
	ibweave graph --from host1 --to host8 | grep 'the route to LID [0-9]* ends at'
}

@test "switches of one description are told apart, here and in top" {
	ibweave run --fat-tree 4,2 ibweave topology dump | sed -E 's/"leaf[0-9]+"/"Factory"/' >same.topo
	ibweave up --topology same.topo
	[[ $(ibweave graph | grep -o 'label="Factory\\nlid:[0-9]*"' | sort -u | wc -l) == 4 ]]
	ibweave graph | grep 'label="spine1"'
	ibweave link down host1
	ibweave graph --from host2 --to host1 | grep 'ends at &#34;Factory&#34; (lid:[0-9]*) port'
	ibweave top --all-ports --interval 0.1 | grep '"Factory" (lid:[0-9]*) port 1'
}

@test "load is marked where traffic went" {
	ibweave up --hosts 3
	pair ibv_rc_pingpong -n 500
	run -0 lines_with 'color == "#1f6fd0"'
	[[ $output == 'leaf1 host1 4.'*$' MB\nleaf1 host2 4.'*' MB' ]]
	run -0 lines_with 'color == "#1f6fd0"' --interval 1
	[[ -z $output ]]
}

@test "at 648 hosts, those of a leaf share a box unless they matter" {
	ibweave up --fat-tree 36,2
	ibweave link down host20
	ibweave graph --svg >fabric.svg
	[[ $(grep -c 'class="node"' fabric.svg) == $((54 + 36 + 1)) ]]
	grep -q '>host1 … host18 .*(18)<' fabric.svg
	grep -q '>host20<' fabric.svg
	[[ $(ibweave graph --all-hosts | gc -n | awk '{ print $1 }') == 702 ]]
}

@test "a shared box counts hosts, not their adapters" {
	ibweave run --hosts 30 --adapters 2 ibweave graph | grep -F 'host1 … host9  (9)'
}

@test "a description stays text" {
	printf 'Switch 2 "s" # "a"]; x <b>&amp; \\N \\" base port 0 lid 1\n[1] "h"\nCa 1 "h"\n[1] "s"[1]\n' >odd.net
	ibweave run --topology odd.net ibweave graph --svg --from h --to lid:1 >odd.svg
	[[ $(grep -cF 'a&quot;]; x &lt;b&gt;&amp;amp; \N \</text>' odd.svg) == 1 ]]
	grep -F 'to &quot;a&quot;]; x &lt;b&gt;&amp;amp; \N \&quot;</text>' odd.svg
}

@test "without Graphviz, --svg says what to install" {
	ibweave up
	run -1 env PATH=/nonexistent "$BUILD/bin/ibweave" graph --svg
	[[ $output == *'install graphviz'* ]]
}

# A net file from lines of two IDs. Those that end in an adapter's name are adapters.
net_file() {
	awk -F , '{
		a = ++ports[$1]; b = ++ports[$2]
		text[$1] = text[$1] "[" a "] \"" $2 "\"[" b "]\n"
		text[$2] = text[$2] "[" b "] \"" $1 "\"[" a "]\n"
	} END { for (id in ports) printf "%s %d \"%s\"\n%s", id ~ / / ? "Ca" : "Switch", ports[id], id, text[id] }'
}

# The first letters of the boxes in each row or column, as Graphviz lays them out.
tiers() {
	ibweave run --topology "$1" ibweave graph >tiers.dot
	dot -Tplain tiers.dot | awk -v sideways="$(grep -c rankdir=LR tiers.dot)" '
		$1 == "node" { sub(/"/, "", $7); printf "%.2f %.1s\n", sideways ? $3 : -$4, $7 }' |
		sort -k1,1n -k2 -u | awk '$1 != at { printf " " } { at = $1; printf "%s", $2 }' | xargs
}

@test "three tiers of rails take four columns, wherever the hosts are few" {
	local pod rail hosts=(0 16 16 1)
	for pod in 1 2 3; do
		for rail in 0 1 2 3; do
			seq -f "h$pod-%g mlx5_$rail,leaf$pod-$rail" "${hosts[pod]}"
			printf '%s\n' {"leaf$pod-$rail","leaf$pod-$rail-off","core$rail"}",spine$pod-$rail"
		done
	done | grep -v '^leaf3.*off' >cables
	printf '%s\n' core{0..3},spine{1,2,3}-both >>cables
	sed -n 's/^\(leaf\([1-3]\)[^,]*\),.*/\1,spine\2-both/p' cables >uplinks
	cat cables uplinks | net_file >rails.net
	[[ $(tiers rails.net) == 'c s l h' ]]

	printf '%s\n' 'm1 mlx5_0,core0' 'm2 mlx5_0,spine1-1' | cat cables uplinks - | net_file >managed.net
	[[ $(tiers managed.net) == 'c ms lm h' ]]
}

@test "cables between leaves add no tier" {
	local leaf
	for leaf in {1..6}; do
		printf '%s\n' "h$leaf mlx5_0,leaf$leaf" "leaf$leaf,leaf$((leaf % 6 + 1))"
	done | net_file >ring.net
	[[ $(tiers ring.net) == 'l h' ]]
	grep -q splines=spline tiers.dot
}
