#!/bin/sh
# on_full_disk.sh COMMAND...: runs the command while ./disk is filled by one small file, `old`, then
# copies what is there to ./left. It needs a mount namespace of its own.
set -eu
mkdir disk
mount -t tmpfs -o nr_blocks=1 disk disk
echo old >disk/old
code=0
"$@" || code=$?
cp -R disk left
exit "$code"
