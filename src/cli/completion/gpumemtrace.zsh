#compdef gpumemtrace
# zsh completion for gpumemtrace, which itself says what may come next.
_gpumemtrace() {
	local -a lines
	lines=("${(@f)$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
	case $lines[1] in
	words)
		compset -P '--[^=]#='
		shift lines
		lines=("${(@)${(@)lines%$'\t'}/$'\t'/:}")
		_describe gpumemtrace lines
		;;
	files)
		compset -P '--[^=]#='
		_files
		;;
	command*)
		compset -n $((${lines[1]#* } + 1))
		_normal
		;;
	esac
}
if [[ $funcstack[1] == _gpumemtrace ]]; then
	_gpumemtrace "$@"
else
	compdef _gpumemtrace gpumemtrace
fi
