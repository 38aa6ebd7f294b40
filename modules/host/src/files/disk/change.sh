# shellcheck shell=sh
# Carries out operations, each a name and two operands, on "$it": the file last selected or made.
# A new version is drafted in a private folder beside its place, under its own name, and renamed.
scratch='' scratch_in='' created=''
clean() { [ -z "$scratch" ] || rm -rf "$scratch"; }
finally clean

draft() {
    place=$1 folder=${1%/*}/
    case ${2:-${ANSIBLE_UNSAFE_WRITES-}} in
    1 | [yYtT]* | [oO][nN]) in_place=yes ;;
    *) in_place= ;;
    esac
    if [ "$folder" != "$scratch_in" ]; then
        clean
        scratch_in=$folder
        scratch=$(private_folder "$folder.gatewright-XXXXXX") ||
            { [ -n "$in_place" ] && scratch=$(private_folder); } || return
    fi
    it=$scratch/${1##*/}
}

copy_lines() {
    left=$1
    while [ "$left" -gt 0 ]; do
        TMOUT=0 IFS= read -r line && printf '%s\n' "$line" || return
        left=$((left - 1))
    done
}

# Prints the next $1 blocks of $2 bytes. Unlike `head`, dd reads no more than that.
copy_blocks() {
    [ "$1" != 0 ] && [ "$2" != 0 ] || return 0
    { said=$(LC_ALL=C dd count="$1" bs="$2" iflag=fullblock 2>&1 >&3); } 3>&1 ||
        { printf '%s\n' "$said" >&2; return 1; }
    case $said in *"$1+0 records out"*) return 0 ;; esac
    echo 'the content did not arrive whole' >&2
    return 1
}

# $1 bytes, which are $2 lines if they are a short plain text. That saves a program where printf
# is built in; any other printf would show the text in the process list.
receive() {
    # shellcheck disable=SC2123
    if [ -n "$2" ] && PATH=/dev/null printf '' 2>/dev/null; then
        copy_lines "$2" 2>/dev/null && return
        # The shell does not say why a write failed, and a program does.
        head -c "$1" /dev/zero && echo 'the content did not arrive whole' >&2
        return 1
    fi
    copy_blocks $(($1 / 1048576)) 1048576 && copy_blocks 1 $(($1 % 1048576))
}

# As far as this user may: ACLs and extended attributes, owner and group, SELinux context.
inherit() {
    cp --attributes-only --preserve=mode,ownership,xattr "$place" "$it" ||
        chown "$1" "$it" || chgrp "${1#*:}" "$it"
    [ -z "$2" ] || chcon "$2" "$it"
    return 0
} 2>/dev/null

validate() {
    said=$(eval "$1" </dev/null) && return
    status=$?
    section refused; echo "$status"
    section said; printf %s "$said"
    return 1
}

is_still() {
    if [ -z "$2" ]; then
        [ ! -e "$1" ] && [ ! -h "$1" ]
    else
        [ "$(stat -c %i/%s/%Y "$1" 2>/dev/null)" = "$2" ]
    fi
}

backup() {
    number=$$ now=$(date +%Y-%m-%d@%H:%M:%S)
    while [ -e "$1.$number.$now~" ]; do number=$((number + 1)); done
    cp -p "$1" "$1.$number.$now~" || { rm -f "$1.$number.$now~"; return 1; }
    section backup; echo ".$number.$now~"
}

commit() {
    # Naming the folder, not the place, replaces a link to a folder instead of entering it.
    if ! mv -f "$it" "$folder"; then
        [ -n "$in_place" ] && cat "$it" >"$place" || return
        chown "$(stat -c %u:%g "$it")" "$place" 2>/dev/null
        [ "$(stat -c %a "$it")" = "$(stat -c %a "$place")" ] ||
            chmod "$(stat -c %a "$it")" "$place" || return
        rm -f "$it"
    fi
    it=$place
}

# A file that could not get its owner or mode must not pass for the result of the task.
give_up() {
    status=$?
    [ -z "$created" ] || rm -f "$created"
    exit "$status"
}

while [ $# -gt 0 ]; do
    case $1 in
    select) it=$2 ;;
    folder) it=$2; [ -d "$it" ] || mkdir "$it" || [ -d "$it" ] ;;
    create) it=$2; [ -e "$it" ] || [ -h "$it" ] || created=$it; true >>"$it" ;;
    remove) rm -rf "$2" ;;
    remove-folder) rmdir "$2" ;;
    draft) draft "$2" "$3" ;;
    receive) receive "$2" "$3" >"$it" ;;
    copy) cat "$2" >"$it" ;;
    link) ln "$2" -- "$3" "$it" ;;
    inherit) inherit "$2" "$3" ;;
    policy-label) chcon "$(matchpathcon -n "$place")" "$it" 2>/dev/null || : ;;
    label) chcon -h "$2" "$3" "$it" ;;
    owner) chown -h "$2" "$it" ;;
    mode) chmod "$2" "$it" ;;
    flags) chattr "$2" "$it" ;;
    time) touch -ch "$2" ${3:+-d "$3"} "$it" ;;
    validate) validate "$2" ;;
    expect) is_still "$2" "$3" || ! section overtaken ;;
    backup) backup "$2" ;;
    commit) commit ;;
    describe) section stat; stat -c "$FORMAT" "$2" ;;
    esac || give_up
    shift 3
done
