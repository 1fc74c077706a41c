# bash completion for gpumemtrace, which itself says what may come next.
_gpumemtrace() {
	local lines word=$2
	mapfile -t lines < <("${1/#\~\//$HOME/}" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
	COMPREPLY=()
	case ${lines[0]-} in
	words)
		lines=("${lines[@]:1}")
		COMPREPLY=("${lines[@]%%$'\t'*}")
		;;
	files)
		compopt -o default
		;;
	command*)
		if declare -F _command_offset >/dev/null; then
			_command_offset "${lines[0]#* }"
		elif [[ ${lines[0]#* } == "$COMP_CWORD" && $word != */* ]]; then
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		else
			compopt -o default
		fi
		;;
	esac
}
complete -F _gpumemtrace gpumemtrace
