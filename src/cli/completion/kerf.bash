# Completion of kerf for bash. Load it with: source <(kerf completion bash)
_kerf() {
  local answer
  answer=$("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=()
  case $answer in
    program\ *)
      local place=${answer#* }
      if declare -F _command_offset >/dev/null; then
        _command_offset "$place"
      elif ((place == COMP_CWORD)); then
        COMPREPLY=($(compgen -c -- "$2"))
      fi
      ;;
    words*) COMPREPLY=($(compgen -W "$(printf %s "${answer#words}" | cut -f1)" -- "$2")) ;;
  esac
}
complete -o default -F _kerf kerf
