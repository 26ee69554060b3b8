#!/usr/bin/env bats
# flamegraph and pprof, as other programs read them.

load common

PROTO=/usr/share/gocode/src/github.com/google/pprof/proto

# frame LABEL ATTRIBUTE: of the first frame in graph.svg whose title starts so.
frame() {
	xmllint --xpath "string(//*[@class='frame'][starts-with(*[1], '$1')]/@$2)" graph.svg
}

@test "a flame graph's frames are as wide as their samples, and lie on their callers" {
	fake perf.data
	ok flamegraph -o graph.svg
	caller='classify_incoming_packet (demo.bpf.c:22): 87 samples'
	[[ $(frame 'all: 110' width) == 100.0000% ]]
	[[ $(frame "$caller" x) == 2.7273% && $(frame "$caller" width) == 79.0909% ]]
	[[ $(frame 'mix (demo.bpf.c:12)' x) == 13.6364% && $(frame 'mix (demo.bpf.c:12)' width) == 54.5455% ]]
	[[ $(frame 'mix (demo.bpf.c:12)' y) == 0 && $(frame "$caller" y) == 19 ]]
	[[ $(xmllint --xpath 'count(//@*[local-name() = "href" or local-name() = "src"])' graph.svg) == 0 ]]
}

@test "a flame graph is well formed whatever the source says, and with no samples" {
	for word in odd-text idle markup; do
		fake perf.data "$word"
		ok flamegraph -o graph.svg
		[[ $(xmllint --xpath 'count(//*[local-name() = "script"])' graph.svg) == 1 ]]
	done
	xmllint --xpath 'string(/)' graph.svg | grep -qF '</title><script>a && b ]]> \xef\xbf\xbf'
}

@test "output follows the umask, and never replaces the recording or survives a failure" {
	fake perf.data
	cp perf.data before
	for command in flamegraph pprof; do
		exits 2 "$command" -o ./perf.data
		cmp before perf.data
		(umask 027 && "$BPFLINES" "$command" -o out)
		[[ $(stat -c %a out) == 640 ]]
		cp out kept
		exits 1 "$command" -o out missing
		cmp kept out
		exits 1 "$command" -o /dev/full
		says "No space left"
	done
}

@test "a pprof profile, decoded by pprof's own schema, has the stacks of folded" {
	[[ -d $PROTO ]] || skip "pprof's profile.proto is not installed"
	fake perf.data calls
	"$BPFLINES" pprof | gzip -d | protoc -I "$PROTO" --decode perftools.profiles.Profile profile.proto >text
	awk '
		/^[a-z_]+ {/ { kind = $1; samples += kind == "sample" }
		/^string_table/ { gsub(/^[^"]*"|"$/, ""); sub(".*/", ""); string[strings++] = $0; next }
		$1 == "id:" { id = $2 }
		kind == "sample" && $1 == "location_id:" { stack[samples] = $2 " " stack[samples] }
		kind == "sample" && $1 == "value:" { value[samples] = $2 }
		{ field[kind, id, $1] = $2 }
		END {
			for (i = 1; i <= samples; i++) {
				count = split(stack[i], ids)
				for (j = 1; j <= count; j++) {
					f = field["location", ids[j], "function_id:"]
					file = string[field["function", f, "filename:"] + 0]
					printf "%s%s", (j > 1 ? ";" : ""), string[field["function", f, "name:"]]
					if (file) printf " (%s:%d)", file, field["location", ids[j], "line:"]
				}
				print " " value[i]
			}
		}' text | sort >decoded
	"$BPFLINES" folded | sort | diff - decoded
}

@test "go tool pprof agrees with report" {
	command -v go >/dev/null || skip "Go is not installed"
	fake perf.data
	ok pprof -o profile.pb.gz
	go tool pprof -top -lines profile.pb.gz | awk '$7 ~ /:[0-9]+$/ { print $7, $1, $4 }' | sort >theirs
	ok report --json
	gives 'map(select(.line > 0) | "\(.file):\(.line) \(.samples) \(.total)") | sort[]' <theirs
}
