#!/bin/sh
# watch.sh SCRIPT DIR: stops a lab once stdin closes, which it does however the tests end.
cat >/dev/null
"$1" down "$2" && rm -rf "$2"
