# shellcheck shell=sh
# Answers question $1 about each further argument.
question=$1
shift
group_entry() {
    getent group -- "$1" 2>/dev/null && return
    while IFS= read -r entry; do
        case $entry in "$1":*) printf '%s\n' "$entry" && return ;; esac
    done </etc/group
}
for subject; do
    printf '\0answer\0'
    case $question in
    user) id -u -- "$subject" ;;
    group) group_entry "$subject" | cut -d: -f3 ;;
    flags) [ -h "$subject" ] || [ ! -e "$subject" ] || lsattr -d "$subject" ;;
    link) readlink "$subject" ;;
    real) [ ! -e "$subject" ] || readlink -f "$subject" || : ;;
    closed) [ -r "$subject" ] && [ -x "$subject" ] || echo closed ;;
    label) matchpathcon -n "$subject" ;;
    esac || exit
done
