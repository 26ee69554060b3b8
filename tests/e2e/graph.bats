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
