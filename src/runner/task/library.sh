# shellcheck shell=sh
# Runs a module from library/. Its input is one line of arguments, then the program.
folder=$(mktemp -d "${TMPDIR:-/tmp}/gatewright.XXXXXX") || exit
trap 'rm -rf "$folder"' EXIT
trap 'exit 143' HUP INT TERM
IFS= read -r arguments
printf '%s\n' "$arguments" >"$folder/args"
cat >"$folder/module" && chmod 700 "$folder/module" || exit
"$folder/module" "$folder/args" </dev/null
