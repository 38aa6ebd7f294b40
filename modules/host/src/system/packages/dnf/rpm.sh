# shellcheck shell=sh
# Arguments: the root folder, then packages. Prints those among them that are installed.
need rpm
root=$1
shift
is_installed() {
    case $1 in
        # Given a package's file, rpm would answer for that file.
        *.rpm | *://*) return 1 ;;
        # rpm knows no bounds on a version.
        *[\<\>=]*) [ -n "$(dnf -q --installroot="$root" repoquery --installed --whatprovides="$1")" ] ;;
        *) rpm --root "$root" -q --quiet -- "$1" || rpm --root "$root" -q --quiet --whatprovides -- "$1" ;;
    esac
}
section installed
for name; do
    ! is_installed "$name" || printf '%s\n' "$name"
done 2>/dev/null
section all
rpm --root "$root" -qa
