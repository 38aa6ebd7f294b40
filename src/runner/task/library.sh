# shellcheck shell=sh
# Runs a module from library/. Its input is one line of arguments, then the program.
# The arguments of this script, if any, are the interpreter.
folder=
clean() { [ -z "$folder" ] || rm -rf "$folder"; }
finally clean
folder=$(private_folder "${TMPDIR:-/tmp}/gatewright.XXXXXX") || exit
IFS= read -r arguments
printf '%s\n' "$arguments" >"$folder/args"
cat >"$folder/module" && chmod 700 "$folder/module" || exit
"$@" "$folder/module" "$folder/args" </dev/null
