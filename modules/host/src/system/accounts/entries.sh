# shellcheck shell=sh
# Takes the first argument: `yes` to read the files in /etc alone.
only_local=$1
shift

# Prints the entry of key $2 in database $1, or with no key all of them. Exits as getent does.
entries() {
    if [ -z "$only_local" ] && has getent; then
        getent "$@"
    elif [ ! -r "/etc/$1" ]; then
        return 1
    elif [ $# -eq 1 ]; then
        cat "/etc/$1"
    else
        key=$2 awk -F: -v numbered="$([ "$1" = shadow ] || echo yes)" '
            $1 == ENVIRON["key"] || numbered && $3 == ENVIRON["key"] { print; found = 1; exit }
            END { exit found ? 0 : 2 }' "/etc/$1"
    fi
}
