#!/bin/sh
# Removes the folder $1 once stdin closes, which is when gatewright ends, however it ends.
trap '' HUP INT QUIT TERM
TMOUT=0 read -r _
rm -rf -- "$1"
