# shellcheck shell=sh
# Describes everything under folder $1, apart from the times.
cd "$1" || exit
{
    find . -mindepth 1 -printf '%p %y %m %U:%G %l\n'
    find . -type f -exec sha1sum {} +
} | LC_ALL=C sort
