# bash completion for ibweave. Commands and options come from its own --help.
# shellcheck disable=SC2154 # _init_completion sets cur, prev, words and cword.

_ibweave_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_ibweave_runtime() {
	echo "${IBWEAVE_RUNTIME_DIR:-/tmp/ibweave-$EUID}"
}

_ibweave_fabrics() {
	local socket
	for socket in "$(_ibweave_runtime)"/*/socket; do
		[[ -S $socket && -O $socket ]] && basename "${socket%/socket}"
	done
}

# Of the fabric that the line names; or those that `run` would start.
_ibweave_hosts() {
	local i file fabric=${IBWEAVE_FABRIC:-default}
	for ((i = 2; i < cword - 1; i++)); do
		[[ ${words[i]} == --fabric ]] && fabric=${words[i + 1]}
	done
	file=$(_ibweave_runtime)/$fabric/addresses
	if [[ -O $file ]]; then cut -d ' ' -f 2 "$file"; else echo host1 host2; fi
}

# Whether an option takes a value, judging by the help.
_ibweave_takes_value() {
	[[ $1 != *=* && $help =~ [\ \[]"$1"(,\ --[a-z]+)?\ [[:alnum:]\'] ]]
}

# Those in the usage, and those that start a line of the help. Elsewhere one may be another program's.
_ibweave_options() {
	sed -nE '1,/^$/p; /^  (-|[a-z]+ \[?--)/p' <<<"$help" | grep -oE -- '--[a-z][a-z-]*' | sort -u
}

# The fixed words that may follow those typed so far, such as `down` and `up` after `link`.
_ibweave_keywords() {
	local form
	while read -r form; do
		form=${form#*"ibweave $subcommand "}
		[[ $form == "$1"* ]] || continue
		form=${form#"$1"}
		[[ $form =~ ^[a-z][a-z|-]* ]] && echo "${BASH_REMATCH[0]//|/ }"
		[[ $1 ]] || grep -oE ' \| [a-z]+' <<<"$form" | tr -d '|'
	done < <(sed -E '/^$/,$d; s/ \[--[^]]*\](\.\.\.)?//g' <<<"$help")
}

_ibweave() {
	local cur prev words cword split help subcommand i operands=() options_ended=
	_init_completion -s || return

	if ((cword == 1)); then
		_ibweave_offer --help --version "$("$1" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')"
		return
	fi
	subcommand=${words[1]}
	help=$("$1" "$subcommand" --help 2>/dev/null) || return

	for ((i = 2; i < cword; i++)); do
		if [[ $options_ended ]]; then
			break
		elif [[ ${words[i]} == -- ]]; then
			options_ended=yes
		elif [[ ${words[i]} == -* ]]; then
			_ibweave_takes_value "${words[i]}" && ((i++))
		elif [[ $subcommand == run || ($subcommand == rsh && ${#operands[@]} -gt 0) ]]; then
			break
		else
			operands+=("${words[i]}")
		fi
	done
	if ((i < cword)) || [[ $options_ended ]]; then
		_ibweave_command "$i"
	elif ((i > cword)) || [[ $split == true ]]; then
		_ibweave_value
	elif [[ $cur == -* ]]; then
		_ibweave_offer --help "$(_ibweave_options)"
	else
		_ibweave_operand
	fi
}

# _ibweave_command INDEX: the rest of the line is another program's.
_ibweave_command() {
	local i offset=$1
	# COMP_WORDS, unlike words, is also split at '=' and ':'.
	for ((i = 1; i < offset; i++)); do
		[[ ${COMP_WORDS[i]} == [=:] ]] && ((offset += 2))
	done
	_command_offset "$offset"
}

_ibweave_value() {
	case $prev in
	--host | --node | --link | --from | --to) _ibweave_offer "$(_ibweave_hosts)" ;;
	--fabric) _ibweave_offer "$(_ibweave_fabrics)" ;;
	*)
		[[ $help =~ "$prev"\ ([A-Za-z|]+) ]] || return
		case ${BASH_REMATCH[1]} in
		FILE) _filedir ;;
		*\|*) _ibweave_offer "${BASH_REMATCH[1]//|/ }" ;;
		esac
		;;
	esac
}

_ibweave_operand() {
	case $subcommand:${operands[*]} in
	run: | rsh:?*) _ibweave_command "$cword" ;;
	address: | net: | rsh: | sysfs: | link:down | link:up) _ibweave_offer "$(_ibweave_hosts)" ;;
	topology:check | console:*) _filedir ;;
	fault:add) _ibweave_offer "$(sed -nE 's/^  ([a-z][a-z-]+)(, ([a-z-]+))?.*/\1 \3/p' <<<"$help")" ;;
	*) _ibweave_offer "$(_ibweave_keywords "${operands[*]}${operands:+ }")" ;;
	esac
}

complete -F _ibweave ibweave
