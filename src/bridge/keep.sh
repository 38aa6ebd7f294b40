# shellcheck shell=sh
# Makes the folder for a run's Python files, prints its path, and removes it when our input ends:
# at the end of the run, or because gatewright or its connection died.
PATH=$PATH:/usr/bin:/bin
folder=
clean() {
    # A module that is still being stopped may write one more file.
    [ -z "$folder" ] || rm -rf "$folder" || { sleep 1 && rm -rf "$folder"; }
}
finally clean
folder=$(private_folder "${TMPDIR:-/tmp}/gatewright-python.XXXXXX") || exit
cd / && printf '%s\n' "$folder" && read -r _
