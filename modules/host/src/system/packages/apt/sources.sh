# shellcheck shell=sh
# Prints each of apt's one-line source lists, in a part named by its path.
need apt-get
for path in /etc/apt/sources.list /etc/apt/sources.list.d/*.list; do
    [ -f "$path" ] || continue
    section "$path"
    cat "$path" || exit
done
