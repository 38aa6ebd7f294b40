# shellcheck shell=sh
# Follows guards.sh. The remaining arguments are the command.
enter "$1"
guard "$2" "$3" "$4"
shift 4

# A failed `exec` could not be told from a program's own exit code, so look first.
is_on_path() {
    gw_rest=$PATH:
    while [ -n "$gw_rest" ]; do
        gw_folder=${gw_rest%%:*}
        [ -f "${gw_folder:-.}/$1" ] && [ -x "${gw_folder:-.}/$1" ] && return
        gw_rest=${gw_rest#*:}
    done
    return 1
}
case $1 in
    */*)
        [ -e "$1" ] || verdict no-program
        { [ -f "$1" ] && [ -x "$1" ]; } || verdict not-executable
        ;;
    *) is_on_path "$1" || verdict no-program ;;
esac
echo ran
exec "$@"
