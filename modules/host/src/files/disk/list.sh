# shellcheck shell=sh
# Describes what is under folder $1, down to depth $2, through links if $3 is set.
cd -P "$1" || exit
exec find ${3:+-L} . -mindepth 1 ${2:+-maxdepth "$2"} -exec stat -c "$FORMAT" {} +
