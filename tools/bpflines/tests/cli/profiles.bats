#!/usr/bin/env bats
# report, annotate and folded.
# shellcheck disable=SC2154 # bats sets stderr.

load common

@test "report ranks lines, with subprograms and inlined code on their own" {
	fake perf.data
	ok report --self perf.data
	prints <<-'END'
		100 of 125 samples (80.00%) are in BPF code.

		 Share  Samples  Program                   Function                  Line           Source
		60.00%       60  classify_incoming_packet  mix                       demo.bpf.c:12  hash = hash * 31 + i;
		20.00%       20  classify_incoming_packet  classify_incoming_packet  parse.h:5      return skb->len - 14;
		15.00%       15  classify_incoming_packet  classify_incoming_packet  demo.bpf.c:22  hash = mix(length);
		 3.00%        3  classify_incoming_packet  classify_incoming_packet  demo.bpf.c:0   (code that the compiler added)
		 2.00%        2  classify_incoming_packet  mix                       demo.bpf.c:10  static int mix(int length)
	END
	[[ -z $stderr ]]
}

@test "report leads with the line whose helper costs the most, though no sample is in it" {
	fake perf.data calls
	ok report
	output=${output//classify_incoming_packet/main}
	prints <<-'END'
		105 of 337 samples (31.16%) are in BPF code, and 315 (93.47%) with what it calls.

		 Total  Samples    Self  Samples  Program                   Function                  Line           Source
		63.49%      200   0.00%        0  main  main  demo.bpf.c:23  return hash & 1;
		29.21%       92   4.76%       15  main  main  demo.bpf.c:22  hash = mix(length);
		20.63%       65  20.63%       65  main  mix                       demo.bpf.c:12  hash = hash * 31 + i;
		 6.35%       20   6.35%       20  main  main  parse.h:5      return skb->len - 14;
		 0.95%        3   0.95%        3  main  main  demo.bpf.c:0   (code that the compiler added)
		 0.63%        2   0.63%        2  main  mix                       demo.bpf.c:10  static int mix(int length)
	END
	[[ -z $stderr ]]
}

@test "a sample counts once in a total, and a trampoline's other calls not at all" {
	for words in '' 'swapped zstd' two-events; do
		# shellcheck disable=SC2086
		fake perf.data calls $words
		ok report --json --by function
		gives '.[] | "\(.function) \(.samples) \(.total)"' <<<$'mix 67 67\nclassify_incoming_packet 38 315'
		ok report --json --by program
		gives '.[] | "\(.samples) \(.total)"' <<<'105 315'
	done
}

@test "without call chains there are no totals, and a note says what is missing" {
	fake perf.data calls no-callchains
	ok report
	[[ ${lines[1]} == ' Share  Samples  Program'* ]]
	says "time in helpers" "record with -g"
	ok report --json
	gives 'map(has("total")) | any' <<<false
}

@test "report --json has the same fields by line, function and program" {
	fake perf.data
	ok report --json perf.data
	gives '.[0] | tojson' <<<'{"program":"classify_incoming_packet","function":"mix","file":"/src/demo.bpf.c","line":12,"samples":60,"total":60,"text":"hash = hash * 31 + i;"}'
	ok report --json --by function perf.data
	gives '.[] | "\(.function) \(.line) \(.samples) \(.symbol)"' <<-END
		mix 10 62 bpf_prog_cccccccccccccccc_mix
		classify_incoming_packet 20 38 bpf_prog_aaaaaaaaaaaaaaaa_classify_incoming_packet
	END
	ok report --json --by program perf.data
	gives '.[] | "\(.program) \(.line) \(.samples)"' <<<'classify_incoming_packet 20 100'
}

@test "a recording may come through a pipe, or as a folder" {
	fake perf.data zstd swapped
	ok report --json - < <(cat perf.data)
	gives 'map(.samples) | add' <<<100

	# As perf record --threads writes it: feature 24, and the records in a file of their own.
	mkdir threads
	fake whole unfinished
	head -c 256 whole >threads/data
	tail -c +257 whole >threads/data.0
	printf '\1' | dd of=threads/data bs=1 seek=75 conv=notrunc status=none
	ok report --json threads
	gives 'map(.samples) | add' <<<100
}

@test "several events are added up with a note, unless --event chooses" {
	fake perf.data two-events
	ok report --json perf.data
	gives '.[0].samples' <<<60
	says "100 samples are of cpu-clock" "25 samples are of task-clock:k"
	ok report --json --event task-clock perf.data
	gives '.[0].samples' <<<12
	exits 1 report --event task perf.data
	says "no event 'task'" "it has cpu-clock"
}

@test "--program takes a name, its short form, an id or a tag" {
	fake perf.data successor
	for choice in classify_incoming_packet classify_incomi 7 AAAAAAAAAAAAAAAA; do
		ok report --json --by program --program "$choice" perf.data
		gives '.[].samples' <<<100
	done
	exits 1 annotate perf.data --program nosuch
	says "no program has the name"
}

@test "annotate prints each program's source by file, hottest program first" {
	fake perf.data successor
	ok annotate --self perf.data
	output=$(expand <<<"$output" | head -n 17)
	prints <<-'END'
		classify_incoming_packet (tag aaaaaaaaaaaaaaaa): 100 samples

		  Share  Samples  Line  /src/demo.bpf.c
		  3.00%        3     -  (code that the compiler added)
		  2.00%        2    10  static int mix(int length)
		                   ...
		 60.00%       60    12                  hash = hash * 31 + i;
		                   ...
		                    20  int classify_incoming_packet(struct __sk_buff *skb)
		                    21          length = payload(skb);
		 15.00%       15    22          hash = mix(length);
		                    23          return hash & 1;

		  Share  Samples  Line  /src/parse.h
		 20.00%       20     5          return skb->len - 14;

		successor (tag dddddddddddddddd): 1 sample
	END
}

@test "annotate has totals beside self" {
	fake perf.data calls
	ok annotate
	output=$(expand <<<"$output" | sed -n '1p; 3p; 11,12p')
	prints <<-'END'
		classify_incoming_packet (tag aaaaaaaaaaaaaaaa): 105 samples, and 315 with what it calls
		  Total  Samples    Self Samples  Line  /src/demo.bpf.c
		 29.21%       92   4.76%      15    22          hash = mix(length);
		 63.49%      200                    23          return hash & 1;
	END
}

@test "the files of a run are added up, and one that perf did not finish borrows programs" {
	fake perf.data.1 calls
	fake perf.data.2 later zstd
	exits 1 report
	says "perf.data: No such file" --switch-output
	fake perf.data unfinished
	for files in 'perf.data perf.data.1 perf.data.2' 'perf.data.1 perf.data.2 perf.data'; do
		# shellcheck disable=SC2086
		ok report --json --by function --event cpu-clock $files
		gives '.[] | "\(.function) \(.line) \(.samples) \(.total)"' <<-END
			mix 10 129 129
			classify_incoming_packet 20 77 426
		END
	done
	ok folded perf.data*
	[[ $output == *'mix (demo.bpf.c:12) 120'* ]]
	exits 2 report perf.data.1 ./perf.data.1
	says "given twice"
}

@test "--program and --event need be in only one of several files" {
	fake first
	fake second successor two-events
	ok report --json --program successor first second
	gives '.[].samples' <<<1
	ok report --json --event task-clock second first
	gives '.[0].samples' <<<12
}

@test "folded puts a caller on the line of its call" {
	fake perf.data
	ok folded perf.data
	output=${output//classify_incoming_packet/main}
	prints <<-END
		[user];[kernel];main (demo.bpf.c:0) 3
		[user];[kernel];main (demo.bpf.c:22) 15
		[user];[kernel];main (demo.bpf.c:22);[kernel] 10
		[user];[kernel];main (demo.bpf.c:22);mix (demo.bpf.c:10) 2
		[user];[kernel];main (demo.bpf.c:22);mix (demo.bpf.c:12) 60
		[user];[kernel];main (parse.h:5) 20
	END
	ok folded --by function
	[[ ${lines[2]} == '[user];[kernel];classify_incoming_packet;mix 62' ]]
	ok folded --by program
	[[ ${lines[0]} == '[user];[kernel];classify_incoming_packet 100' ]]
	fake perf.data no-callchains
	ok folded perf.data
	says "record with -g"
}

@test "folded names kernel frames from a pasted kallsyms, if it is of the same boot" {
	fake perf.data
	printf '%s\r\n' '# cat /proc/kallsyms' '' 'FFFFFFFF81000300 t helper	[module]' \
		'ffffffff81000000 T _text' '  ffffffff81000100 T hook' 'ffffffff81000200 T entry' >kallsyms
	ok folded --kallsyms kallsyms perf.data
	[[ $output == *'[user];entry;hook;classify_incoming_packet (demo.bpf.c:22);helper 10'* ]]
	{ printf '\xef\xbb\xbf' && tail -n 3 kallsyms; } >marked
	ok folded --kallsyms marked perf.data
	[[ $output == *'[user];entry;hook;'* ]]
	sed s/f81/f92/ kallsyms >moved
	exits 1 folded --kallsyms moved perf.data
	says "another boot"
	echo '0000000000000000 T _text' >hidden
	exits 1 folded --kallsyms hidden perf.data
	says "as root"
}

@test "text from a file stays text" {
	fake perf.data odd-text
	ok report --json perf.data
	gives '.[0] | .file, .text' <<-'END'
		/src/a;b\x0a.c
		puts("\x1b[2J\"); /* caf\xe9, café */
	END
	for command in report annotate 'annotate --asm' 'diff perf.data' flamegraph 'list --lines'; do
		# shellcheck disable=SC2086
		ok $command perf.data
		[[ $output == *'\x1b[2J'* && $output != *$'\e'* ]]
	done
	ok folded perf.data
	[[ $output == *';mix (a,b\x0a.c:12) 60'* ]]
}
