# shellcheck shell=sh
# Answers question $1 about each further argument.
question=$1
shift
for subject; do
    section answer
    case $question in
    user) user_id "$subject" ;;
    group) group_id "$subject" ;;
    flags) [ -h "$subject" ] || [ ! -e "$subject" ] || lsattr -d "$subject" ;;
    link) readlink "$subject" ;;
    real) [ ! -e "$subject" ] || readlink -f "$subject" || : ;;
    closed) [ -r "$subject" ] && [ -x "$subject" ] || echo closed ;;
    label) matchpathcon -n "$subject" ;;
    esac || exit
done
