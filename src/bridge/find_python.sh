# shellcheck shell=sh
# Prints the path of a Python 3 whose minor version is at least $1, or else of any Python 3.
fallback=
for name in python3 /usr/bin/python3 python3.14 python3.13 python3.12 python3.11 python3.10 \
    python3.9 python3.8 /usr/libexec/platform-python; do
    path=$(command -v "$name") || continue
    version=$("$path" -V 2>&1) || continue
    minor=${version#Python 3.}
    if [ "${minor%%[!0-9]*}" -ge "$1" ] 2>/dev/null; then
        printf %s "$path"
        exit
    fi
    fallback=${fallback:-$path}
done
printf %s "$fallback"
