# fish completion for gpumemtrace, which itself says what may come next.
function __gpumemtrace_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    set -l program (string replace -r -- '^~/' $HOME/ $words[1])
    command -q $program; or return
    set -l lines ($program --complete $words[2..] "$typed" 2>/dev/null)
    switch "$lines[1]"
        case words
            printf '%s\n' "$flag"$lines[2..]
        case files
            printf '%s\n' "$flag"(__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed"))
        case 'command *'
            set -l first (math (string split ' ' $lines[1])[2] + 1)
            complete -C (string join -- ' ' (string escape -- $words[$first..]) "$typed")
    end
end
complete -c gpumemtrace -f -a '(__gpumemtrace_complete)'
