# shellcheck shell=sh disable=SC2154
# Describes the path $1, or the name $2 in it if it is a folder.
# $3: a checksum tool, or how many bytes to print. $4, $5: a user and a group to look up, unless
# the file is theirs. $6, $7: if its checksum is not $6, print a file of up to $7 bytes too.
# What it prints must stay the same while the file does: a loop compares it before each change.
path=$1 reading=$3 user=$4 group=$5 wanted_sum=$6 diff_limit=$7
export LC_ALL=C

# Prints a small file of $1 bytes without starting a program, if the shell can do so faithfully.
print_small() {
    [ "$1" -gt 0 ] && [ "$1" -le 2048 ] && [ ! -h "$path" ] || return
    # A printf that is not built in would show the content in the process list.
    # shellcheck disable=SC2123
    PATH=/dev/null printf '' 2>/dev/null || return
    text=''
    while IFS= read -r line; do text="$text$line
"; done <"$path"
    text=$text$line
    # `read` drops NUL bytes, which the length shows.
    [ "${#text}" = "$1" ] || return
    section content; printf %s "$text"
}

# busybox's `readlink -f` would place a link's missing target in the working folder.
print_missing_target() {
    end=$path hops=0
    while [ -h "$end" ] && [ $((hops += 1)) -le 40 ]; do
        # The dot keeps a newline at the end of the name.
        text=$(readlink "$end" && echo .)
        case $text in /*) end=${text%??} ;; *) end=${end%/*}/${text%??} ;; esac
    done
    [ -h "$end" ] || readlink -f "$end"
}

# $1 is the record of the file, if it has one.
print_missing_ids() {
    [ -n "$user$group" ] || return 0
    IFS=/
    set -f
    # shellcheck disable=SC2086 # The record is split into its fields.
    set -- $1
    unset IFS
    [ -z "$user" ] || [ "$user" = "${18-}" ] || { section user; user_id "$user"; }
    [ -z "$group" ] || [ "$group" = "${19-}" ] || { section group; group_id "$group"; }
} 2>/dev/null

print_checksum() {
    section checksum
    if [ -z "$wanted_sum" ] || [ "$size" -gt "$diff_limit" ]; then exec "$reading" <"$path"; fi
    sum=$("$reading" <"$path") || exit
    printf '%s\n' "$sum"
    [ "${sum%% *}" != "$wanted_sum" ] || exit 0
    section content; exec head -c "$diff_limit" "$path"
}

# To read a file is an access, whose time only `stat` reports.
[ -z "$reading" ] || [ -n "${gw_reports_access-}" ] || set_format 0/0
if [ -n "$2" ] && [ -d "$path" ]; then section inside; path=$path/$2; fi
section umask; umask
if [ -h "$path" ]; then
    section link; readlink "$path" || exit
    section real
    if [ -e "$path" ]; then
        readlink -f "$path"
        section target; stat -Lc "$FORMAT" "$path"
    else
        print_missing_target
    fi
elif [ ! -e "$path" ]; then
    while [ ! -e "$path" ] && [ -n "$path" ]; do path=${path%/*}; done
    [ -d "$path/" ] && [ ! -x "$path/" ] && echo 'Permission denied' >&2 && exit 1
    print_missing_ids ''
    # Only its mode and label count. Its size and times change with each file that is made in it.
    section ancestor; exec stat -Lc "%f/0/0/0/0/0/0/0/0/0/0/0/0/0/0/0/0/-/-/$gw_label/%n//" "${path:-/}"
fi
[ -f "$path" ] && [ -r "$path" ] || reading=''
section own
[ -n "$reading$user$group" ] || exec stat -c "$FORMAT" "$path"
own=$(stat -c "$FORMAT" "$path") || exit
printf '%s\n' "$own"
print_missing_ids "$own"
[ -n "$reading" ] || exit 0
size=${own#*/*/*/}
size=${size%%/*}
! print_small "$size" || exit 0
case $reading in
*sum) print_checksum ;;
*) section content; exec head -c "$reading" "$path" ;;
esac
