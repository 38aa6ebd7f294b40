#!/bin/sh
# Removes the folder $1 once stdin closes, which is when gatewright ends, however it ends.
trap '' HUP INT QUIT TERM
read -r _
rm -rf -- "$1"
