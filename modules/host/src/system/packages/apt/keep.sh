# shellcheck shell=sh
# Marks those of the given packages as manually installed that apt holds to be automatic.
[ -w /var/lib/apt/extended_states ] && has apt-mark || exit 0
awk '
    $1 == "Package:" { name = $2 }
    $0 == "Auto-Installed: 1" { print name }
' /var/lib/apt/extended_states | while read -r automatic; do
    for given; do
        # shellcheck disable=SC2254 # A name may be a glob.
        case $automatic in ${given%%[:/]*}) echo "$automatic" ;; esac
    done
done | xargs -r apt-mark manual
