# shellcheck shell=sh
# Removes the folder $1 once its input ends. With a $2, it first ends each process whose ID is in a
# file there with that ending.
trap '' HUP INT QUIT TERM
TMOUT=0 read -r _
[ -z "$2" ] || for file in "$1"/*."$2"; do
    read -r pid <"$file" && kill "$pid"
done
exec rm -rf -- "$1"
