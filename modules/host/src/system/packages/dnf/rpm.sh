# shellcheck shell=sh
# Arguments: the root folder, then packages. Prints those among them that are installed.
need rpm
root=$1
shift
section installed
for name; do
    if rpm --root "$root" -q --quiet -- "$name" ||
        rpm --root "$root" -q --quiet --whatprovides -- "$name"; then
        printf '%s\n' "$name"
    fi
done 2>/dev/null
section all
rpm --root "$root" -qa
