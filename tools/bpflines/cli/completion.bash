# Completion for bpflines(1). Commands and options come from its own --help.

_bpflines() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=

	if ((COMP_CWORD == 1)); then
		choices="--help --version $("$1" --help | sed -n 's/^  \([a-z0-9]*\) .*/\1/p')"
	elif [[ $previous == --by ]]; then
		choices="line function program"
	elif [[ $previous == --arch ]]; then
		choices="x86_64 aarch64 ppc64le s390x"
	elif [[ $previous == --source ]]; then
		compopt -o filenames 2>/dev/null || true
		mapfile -t COMPREPLY < <(compgen -d -- "$word")
		return
	elif [[ $previous == -p || $previous == --pid ]]; then
		choices=$(cd /proc && echo [0-9]*)
	elif [[ $word == -* ]]; then
		choices="--help $("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -n 's/^  .\{4\}\(--[a-z-]*\).*/\1/p')"
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _bpflines bpflines
