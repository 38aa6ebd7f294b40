# shellcheck shell=sh
section now
date +%s
section fetched
stat -c %Y /var/lib/apt/periodic/update-success-stamp 2>/dev/null ||
    stat -c %Y /var/lib/apt/lists 2>/dev/null || echo 0
