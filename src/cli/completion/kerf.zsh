#compdef kerf
# Completion of kerf for zsh. Load it with: source <(kerf completion zsh)
_kerf() {
  local -a answer
  answer=("${(@f)$(${(Q)words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  case $answer[1] in
    program\ *)
      local place=${answer[1]#* }
      shift $place words
      ((CURRENT -= place))
      _normal
      ;;
    words)
      answer=("${(@)answer[2,-1]/$'\t'/:}")
      _describe kerf answer
      ;;
    *) _files ;;
  esac
}
if [[ $funcstack[1] == _kerf ]]; then _kerf "$@"; else compdef _kerf kerf; fi
