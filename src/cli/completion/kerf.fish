# Completion of kerf for fish. Load it with: kerf completion fish | source
function __kerf_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    switch "$answer[1]"
        case 'program *'
            set -l place (string split ' ' $answer[1])[2]
            set -e words[1..$place]
            complete -C (string join ' ' -- (string escape -- $words) "$current")
        case words
            string join \n -- $answer[2..]
        case '*'
            __fish_complete_path "$current"
    end
end
complete -c kerf -f -a '(__kerf_complete)'
