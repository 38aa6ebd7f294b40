# shellcheck shell=sh
# Unpacks an archive in a private folder, then describes the result or moves it into place.
# $1 `look`, `look-at-zip` or `merge`; $2 the archive, or nothing for $3 bytes of input; $4 the
# destination; $5 the existing files to keep: `all`, `newer` or nothing. The rest are the tool's
# arguments: `t:WORD` for tar, `z:WORD` for unzip, and `archive` where unzip takes that.
action=$1 archive=$2 size=$3 dest=$4 keep=$5 scratch=''
shift 5
clean() { [ -z "$scratch" ] || { chmod -R u+rwX "$scratch"; rm -rf "$scratch"; } 2>/dev/null; }
finally clean

members() {
    if [ "$tool" = unzip ]; then
        while [ "$1" != "$archive" ]; do shift; done
        # busybox has only the long listing.
        unzip -Z1 "$@" 2>/dev/null || unzip -l "$@" | sed '1,3d;$d' | sed '$d' | cut -c31-
    else
        set -- -tf "$archive" ${packing:+"$packing"} "$@"
        tar --show-transformed-names --quoting-style=literal "$@" 2>/dev/null || tar "$@"
    fi
}

# Renames what folder $1 holds into folder $2. It enters only folders that both have.
merge() (
    from=$1 into=$2
    set --
    for entry in "$from"/* "$from"/.[!.]* "$from"/..?*; do
        [ -e "$entry" ] || [ -h "$entry" ] || continue
        old=$into/${entry##*/}
        # shellcheck disable=SC3013 # dash and busybox have -ot
        if [ -d "$entry" ] && [ ! -h "$entry" ] && [ -d "$old" ]; then
            merge "$entry" "$old" || exit
        elif [ ! -e "$old" ] || [ -z "$keep" ] || { [ "$keep" = newer ] && [ "$old" -ot "$entry" ]; }; then
            set -- "$@" "$entry"
        fi
        [ $# -lt 200 ] || { mv -f "$@" "$into/" && set --; } || exit
    done
    [ $# = 0 ] || mv -f "$@" "$into/"
)

if [ "$action" = merge ]; then
    scratch=$(private_folder "$dest/.gatewright-XXXXXX")
else
    scratch=$(private_folder "${TMPDIR:-/var/tmp}/gatewright-XXXXXX" 2>/dev/null) ||
        scratch=$(private_folder)
fi || exit
if [ -z "$archive" ]; then
    archive=$scratch/archive
    cat >"$archive" || exit
    [ "$(stat -c %s "$archive")" = "$size" ] || { echo 'it did not arrive whole' >&2; exit 1; }
fi
magic=$(od -An -tx1 -N4 "$archive") || exit
section magic; echo "$magic"
# Not every busybox finds out by itself how an archive is packed.
tool=tar mark=t packing=''
case $magic in
    ' 50 4b 0'*) tool=unzip mark=z ;;
    ' 1f 8b'*) packing=-z ;;
    ' 42 5a 68'*) packing=-j ;;
    ' fd 37 7a 58') packing=-J ;;
esac
[ "$action $tool" != 'look-at-zip tar' ] || exit 0
need "$tool"
# busybox's unzip, which has no -Z, does not give files their times.
if [ "$tool" = unzip ] && ! unzip -Z -h >/dev/null 2>&1; then
    [ "$keep" != newer ] || { echo "this unzip cannot tell which files are newer" >&2; exit 1; }
    section timeless
fi
for word; do
    shift
    case $mark$word in
    zarchive) set -- "$@" "$archive" ;;
    zz:* | tt:*) set -- "$@" "${word#?:}" ;;
    esac
done

tree=$scratch/tree
mkdir "$tree" || exit
# A mode that no archive has, to see whether the tool sets that of the top folder.
[ "$action" = merge ] || chmod 1700 "$tree" || exit
if [ "$tool" = unzip ]; then
    # Exit code 1 is a warning.
    unzip -o -q "$@" -d "$tree" || [ $? = 1 ]
else
    tar -xf "$archive" ${packing:+"$packing"} -C "$tree" "$@"
fi </dev/null >&2 || exit

if [ "$action" = merge ]; then
    # find fails in a working folder that it may not enter, as another user's home after `become`.
    (cd "$tree" && find . -type d ! -perm -700 -exec chmod u+rwx {} \;) && merge "$tree" "$dest"
    exit
fi
# If it does not, as with --strip-components, the destination keeps its own mode and owner.
if [ -d "$dest" ] && [ "$(stat -c %a "$tree")" = 1700 ]; then
    chown "$(stat -Lc %u:%g "$dest")" "$tree" 2>/dev/null
    chmod "$(stat -Lc %a "$dest")" "$tree" || exit
fi
section user; id -u
section members; members "$@"
cd "$tree" || exit
section files; find . -exec stat -c "$FORMAT" {} + || exit
# A name with a newline or a backslash is not safe in sha1sum's list.
odd='*[
\\]*'
section sums; find . -type f ! -path "$odd" -exec sha1sum {} + || exit
find . \( -type l -o -type f -path "$odd" \) -exec sh -c 'for name; do
    printf "\000name\000%s\000holds\000" "$name"
    readlink "$name" || sha1sum <"$name" | cut -c-40
done' sh {} +
