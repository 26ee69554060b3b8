#!/usr/bin/env bats
# Installed copies, packages, bash completion and `ibweave doctor`.

load common

# Runs a pingpong with the ibweave at $1, and with nothing of the build tree on the PATH.
pingpong_with() {
	# shellcheck disable=SC2016 # Expanded on the fabric.
	PATH=/usr/bin:/bin run -0 timeout 100 "$1" run --hosts 2 --private-ports bash -c '
		grep -m 1 libibweave /proc/self/maps
		ibv_rc_pingpong -n 10 -c &
		until ibweave run --host host2 ibv_rc_pingpong -n 10 -c host1; do sleep 0.05; done
		wait $!'
	[[ $output == *"10 iters"* && ${lines[0]} == *"${1%/bin/ibweave}/"* ]]
}

pack() {
	cpack --config "$BUILD/CPackConfig.cmake" -G "$1" -B "$PWD"
}

@test "an installed copy runs from any prefix, and after a move" {
	cmake --install "$BUILD" --prefix "$PWD/plain"
	pingpong_with "$PWD/plain/bin/ibweave"
	mv plain "two words"
	pingpong_with "$PWD/two words/bin/ibweave"
	[[ $("$PWD/two words/bin/ibweave" run "$PWD/two words/bin/ibweave-rsh" host2 env -i /bin/hostname) == host2 ]]
}

@test "the tarball runs wherever it is unpacked" {
	pack TGZ
	mkdir unpacked
	tar -x -f ibweave-*.tar.gz -C unpacked --strip-components 1
	[[ -f unpacked/share/bash-completion/completions/ibweave ]]
	pingpong_with "$PWD/unpacked/bin/ibweave"
}

@test "the .deb names what it needs, and runs" {
	require dpkg-deb dpkg-shlibdeps file
	pack DEB
	run dpkg-deb --field ibweave_*.deb Depends
	[[ $output == *ibverbs-providers* && $output == *libuv1* && $output == *libjansson4* ]]
	dpkg-deb --extract ibweave_*.deb root
	pingpong_with "$PWD/root/usr/bin/ibweave"
}

@test "the manual has every subcommand, and every option of their help" {
	local command word
	for command in $(ibweave --help | sed -nE 's/^  ([a-z]+) .*/\1/p'); do
		for word in "$command" $(ibweave "$command" --help | grep -oP '(?<=[ [])--[a-z-]++(?![.])'); do
			grep -qF -e "*$word*" "$SOURCE/man/ibweave.1.scd" || { echo "$command: $word" && false; }
		done
	done
	[[ $command == up ]]
}

# offers LINE: the completions of a command line's last word, sorted, on one line.
offers() {
	COMP_LINE=$1 bash -c '
		. /usr/share/bash-completion/bash_completion
		. "$SOURCE/packaging/ibweave.bash"
		compopt() { :; }
		read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
		[[ $COMP_LINE != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE}
		_ibweave ibweave
		printf "%s\n" "${COMPREPLY[@]}" | sort -u | xargs'
}

@test "bash completes commands, options, hosts, fabrics and files" {
	[[ -f /usr/share/bash-completion/bash_completion ]] || skip "bash-completion is not installed"
	ibweave up --fabric lab --hosts 3
	touch cluster.topo
	[[ $(offers 'ibweave r') == 'rsh run' ]]
	[[ $(offers 'ibweave run --ho') == '--host --hosts' ]]
	[[ $(offers 'ibweave run --host ') == 'host1 host2' ]]
	[[ $(offers 'ibweave run --fabric lab --host ') == 'host1 host2 host3' ]]
	[[ $(offers 'ibweave down --fabric=l') == lab ]]
	[[ $(offers 'ibweave up --sm ') == 'builtin none' ]]
	[[ $(offers 'ibweave up --topology cl') == cluster.topo ]]
	[[ $(offers 'ibweave run --host=host2 --private-ports ibv_rc_p') == ibv_rc_pingpong ]]
	[[ $(offers 'ibweave rsh host1 ibv_rc_p') == ibv_rc_pingpong ]]
	[[ $(offers 'ibweave link ') == 'down up' ]]
	[[ $(offers 'ibweave link down h') == 'host1 host2' ]]
	[[ $(offers 'ibweave topology ') == *check*dump* ]]
	[[ $(offers 'ibweave run --fault drop --ex') == --explain ]]
	[[ $(offers 'ibweave sysfs --') == '--fabric --help' ]]
	[[ $(offers 'ibweave fault add flap --s') == '--seed --speed --status --symbol-errors' ]]
	[[ $(offers 'ibweave fault add d') == 'degrade delay device-fatal drop' ]]
	[[ $(offers 'ibweave fault add q') == qp-fatal ]]
	[[ $(offers 'ibweave console cl') == cluster.topo ]]
}

@test "doctor passes this machine, and leaves no fabric behind" {
	SIM_HOST=elsewhere run -0 ibweave doctor
	[[ $output =~ ok\ +provider && $output =~ ok\ +preload && $output =~ ok\ +adapter ]]
	[[ -z $(ls "$IBWEAVE_RUNTIME_DIR") ]]
}

@test "doctor names each fault and its remedy" {
	run -1 bash -c 'ulimit -v 4000000; ibweave doctor'
	[[ $output =~ FAILED\ +memory && $output == *"ulimit -v unlimited"* ]]
	run -1 bash -c 'ulimit -f 1000; ibweave doctor'
	[[ $output == *"ulimit -f unlimited"* ]]

	mkdir -m 755 open
	IBWEAVE_RUNTIME_DIR=$PWD/open run -1 ibweave doctor
	[[ $output =~ FAILED\ +folder && $output == *0700* ]]
	IBWEAVE_RUNTIME_DIR=$PWD/no/parent run -1 ibweave doctor
	[[ $output =~ FAILED\ +folder && $output == *"No such file"* ]]

	touch libmlx5.so.1
	LD_LIBRARY_PATH=$PWD run -1 ibweave doctor
	[[ $output =~ FAILED\ +provider && $output == *ibverbs-providers* ]]

	cp "$BUILD/bin/ibweave" alone
	run -1 ./alone doctor
	[[ $output =~ FAILED\ +preload && $output == *"libibweave.so is missing"* ]]

	run -0 bash -c 'ulimit -n 1000; ibweave doctor'
	[[ $output =~ warning\ +limits\ +1000\ open ]]
}

# doctor_with_yama SCOPE: where process_vm_writev is forbidden, and Yama's setting reads so.
doctor_with_yama() {
	# shellcheck disable=SC2016 # The inner shell's.
	unshare --map-root-user --mount sh -ec '
		mount -t tmpfs none /proc/sys/kernel
		mkdir /proc/sys/kernel/yama
		echo "$0" >/proc/sys/kernel/yama/ptrace_scope
		exec verbs-confined no-copies ibweave doctor' "$1"
}

@test "where process_vm_writev is forbidden, doctor warns, and the adapter still opens" {
	run -0 verbs-confined no-copies ibweave doctor
	[[ $output =~ warning\ +ptrace.*forbids\ process_vm_writev.*To\ fix.*ok\ +adapter ]]
}

@test "doctor blames Yama only where that is on" {
	unshare --map-root-user --mount mount -t tmpfs none /proc/sys/kernel ||
		skip "a mount namespace is not allowed here"
	run -0 doctor_with_yama 1
	[[ $output == *'Yama forbids'*'kernel.yama.ptrace_scope=0'* ]]
	run -0 doctor_with_yama 0
	[[ $output == *'a seccomp filter'*'--cap-add SYS_PTRACE'* ]]
}

# block LANGUAGE: the first block of code in that language in docs/ci.md.
block() {
	awk -v fence='```'"$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' \
		"$SOURCE/docs/ci.md"
}

@test "the CTest example in the docs passes" {
	block sh >pair.sh
	chmod +x pair.sh
	printf 'cmake_minimum_required(VERSION 3.18)\nproject(example NONE)\nenable_testing()\n' \
		>CMakeLists.txt
	block cmake >>CMakeLists.txt
	cmake -S . -B build -G Ninja
	run -0 ctest --test-dir build --parallel 2 --timeout 100 --output-on-failure
	[[ $output == *"0 tests failed out of 2"* ]]
}
