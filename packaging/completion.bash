# shellcheck shell=bash
# Commands and options come from bpfpmu's own help, so they are those of the installed version.

# compgen expands its words, so only plain names may reach it.
_bpfpmu_names() {
    "$1" list --names "$2" 2>/dev/null | grep -x '[A-Za-z0-9_./:-]*'
}

# Takes the option, the command and the program.
_bpfpmu_values() {
    [[ $2$1 != report--sort ]] || echo self total
    case $1 in
    --by) echo thread process comm pool cgroup container cpu user ;;
    --accuracy) echo exact auto ;;
    --call-graph) echo dwarf fp ;;
    --td-level) echo 0 1 2 3 4 5 6 ;;
    --td-part) _bpfpmu_names "$3" metrics | sed -n '/_group$\|^tma_info/d; s/^tma_//p' ;;
    --format) ARGP_HELP_FMT=rmargin=999 "$3" "$2" --help 2>/dev/null |
        sed -n 's/^ *--format=FORMAT//; T; s/or an export:\| or \|[,;]/ /g; p' ;;
    --sort | --require) "$3" "$2" --help 2>/dev/null | sed -n '/^Columns/,$s/^  \([a-z0-9_]\+\) .*/\1/p' ;;
    --show) echo tasks functions callers binaries branches causes ;;
    -e | --event | --sample) _bpfpmu_names "$3" events ;;
    -M | --metrics) _bpfpmu_names "$3" metrics ;;
    -u | --uid) compgen -u ;;
    -p | --pid) cd /proc && echo [0-9]* ;;
    esac
}

_bpfpmu() {
    local program=${1/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    local choices done_items i

    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done
    # Bash splits --by=thread into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --usage 2>/dev/null | grep -o -- '--[a-z][a-z0-9-]*')
    else
        choices=$(_bpfpmu_values "$option" "${COMP_WORDS[1]}" "$program")
    fi
    done_items=${word%"${word##*,}"}
    mapfile -t COMPREPLY < <(compgen -P "$done_items" -W "$choices" -- "${word##*,}")
}

complete -o default -F _bpfpmu bpfpmu
