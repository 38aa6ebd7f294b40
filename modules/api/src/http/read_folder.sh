#!/bin/sh
# Prints every readable file in the folder $1. Fails if it is no folder.
[ -d "$1" ] || exit 1
for file in "$1"/*; do
    if [ -f "$file" ] && [ -r "$file" ]; then
        cat <"$file"
        echo
    fi
done
