# shellcheck shell=sh
# Reports on the job with the file $1, or with `yes` as $2 erases what it left.
[ -f "$1" ] || exit 0
section job
cat "$1"
if [ -n "$2" ]; then
    rm -rf "$1" "$1.d"
elif [ -s "$1.d/end" ]; then
    for part in start end out err; do
        section "$part"
        tr -d '\000' <"$1.d/$part"
    done
fi
