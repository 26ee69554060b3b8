# shellcheck shell=bash
# Completion for gcnpatch(1). Kernels and targets come from the file on the command line.

# _gcnpatch_column N: that column of the file's list.
_gcnpatch_column() {
	local word
	for word in "${COMP_WORDS[@]:2}"; do
		[[ -f $word ]] || continue
		# A name from a file must not become a command, so only plain ones are offered.
		"${COMP_WORDS[0]}" list --all -- "$word" 2>/dev/null |
			awk -v n="$1" 'NR > 1 && $n ~ /^[[:alnum:]_.:+-]+$/ { print $n }' | sort -u
	done
}

_gcnpatch() {
	local current=${COMP_WORDS[COMP_CWORD]} words='' select='--kernel --target --copy'

	if ((COMP_CWORD == 1)); then
		words='list info extract disasm patch diff --help --version'
	elif [[ $current == -* ]]; then
		case ${COMP_WORDS[1]} in
		list) words="$select --json --all" ;;
		info | diff) words=--target ;;
		extract) words="$select --output" ;;
		disasm) words="$select --output --all" ;;
		patch)
			words="$select --output --code --asm --grow --vgprs --sgprs --agprs --lds --scratch"
			words+=" --workgroup-size --trust-pc --strip-ir"
			;;
		esac
	else
		case ${COMP_WORDS[COMP_CWORD - 1]} in
		-k | --kernel) words=$(_gcnpatch_column 4) ;;
		-t | --target) words=$(_gcnpatch_column 1) ;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _gcnpatch gcnpatch
