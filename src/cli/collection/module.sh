#!/bin/sh
# WANT_JSON: this word has Ansible pass the task's arguments as a JSON file.
# Written by `gatewright collection`, which filled in the next two lines.
module=@MODULE@
written_by=@PROGRAM@

for program in "${GATEWRIGHT_BIN:-$written_by}" "${GATEWRIGHT_BIN:-gatewright}"; do
    if command -v "$program" >/dev/null 2>&1; then
        exec "$program" ansible-module "$module" "$1"
    fi
done
echo '{"failed": true, "msg": "gatewright was not found on the host of this task:' \
    'delegate the task to localhost, put gatewright on the PATH, or set GATEWRIGHT_BIN"}'
exit 1
