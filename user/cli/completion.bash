# Bash completion for execprof-bpf. It learns the flags and their choices from --help.
# Install it as execprof-bpf in a directory of bash-completion's, or source it.
# shellcheck shell=bash

# Sets COMPREPLY to those of the words on standard input that begin with $1.
_execprof_offer() {
	local word
	while IFS= read -r word; do
		[[ $word == "$1"* ]] && COMPREPLY+=("$word")
	done
}

_execprof_bpf() {
	local current=$2 previous=$3 help argument i
	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			((i + 1 == COMP_CWORD)) && _execprof_offer "$current" < <(compgen -c -- "$current")
			compopt -o default 2>/dev/null
			return
		fi
	done
	# Bash splits --unit=s into three words.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $current == = ]] && current=

	help=$("${1/#\~/$HOME}" --help 2>/dev/null | grep -E '^  (-., |    )--')
	argument=$(awk -v flag="$previous" '{ n = $1 ~ /,$/ }
		($1 == flag "," || $(1 + n) == flag) && $0 ~ "--[a-z-]+ [^ ]" { print $(2 + n) }' <<<"$help")
	case $argument in
	*'|'*) _execprof_offer "$current" <<<"${argument//|/$'\n'}" ;;
	NAME)
		_execprof_offer "$current" < <("${1/#\~/$HOME}" --help | sed -n 's/, /\n/g; s/^Presets: //p')
		compopt -o default 2>/dev/null
		;;
	PID*) _execprof_offer "$current" < <(cd /proc && printf '%s\n' [0-9]*) ;;
	FILE | DIR) compopt -o default 2>/dev/null ;;
	'')
		if [[ $current != -* && ${COMP_WORDS[1]} =~ ^(report|diff)$ ]] && ((COMP_CWORD > 1)); then
			compopt -o default 2>/dev/null
			return
		fi
		((COMP_CWORD == 1)) && _execprof_offer "$current" < <(printf '%s\n' report diff inspect doctor)
		_execprof_offer "$current" < <(grep -oE -- '--[a-z-]+ ' <<<"$help" | tr -d ' ')
		;;
	esac
	return 0
}

complete -F _execprof_bpf execprof-bpf
