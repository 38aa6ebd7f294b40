#!/bin/sh
# on_full_disk.sh PAGES COMMAND...: runs the command while ./disk has room for PAGES small files,
# then moves what it left there to the current folder. It needs a mount namespace of its own.
set -eu
mkdir disk
mount -t tmpfs -o "nr_blocks=$(($1 + 1))" disk disk
echo full >disk/filler
shift
code=0
"$@" || code=$?
rm disk/filler
find disk -type f -exec mv {} . \;
umount disk
rmdir disk
exit "$code"
