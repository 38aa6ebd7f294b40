# shellcheck shell=sh
# Runs a module from library/. Its input is one line of arguments, then the program.
# The arguments of this script, if any, are the interpreter.
folder=
clean() {
    trap '' HUP INT TERM PIPE
    [ -z "$folder" ] || rm -rf "$folder"
}
trap clean EXIT
trap 'clean; exit 143' HUP INT TERM PIPE
folder=$(trap '' HUP INT TERM; mktemp -d "${TMPDIR:-/tmp}/gatewright.XXXXXX") || exit
IFS= read -r arguments
printf '%s\n' "$arguments" >"$folder/args"
cat >"$folder/module" && chmod 700 "$folder/module" || exit
"$@" "$folder/module" "$folder/args" </dev/null
