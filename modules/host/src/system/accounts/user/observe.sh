# shellcheck shell=sh
# Follows entries.sh. Arguments: the user, the wanted home, the key file (below the home, unless
# it is absolute), then the groups that the task names.
name=$1 home=$2 key_file=$3
shift 3
entry=$(entries passwd "$name")
section passwd
printf '%s\n' "$entry"
section shadow
entries shadow "$name" 2>/dev/null || [ ! -r /etc/shadow ] || section no_shadow_line
section groups
entries group
# A directory service need not list all of its groups.
for group; do entries group "$group"; done
has useradd || ! has adduser || section busybox

if [ -z "$home" ]; then
    home=${entry%:*}
    home=${home##*:}
fi
[ ! -e "$home" ] || section home
[ -n "$key_file" ] || exit 0
case $key_file in /*) ;; *) key_file=$home/$key_file ;; esac
# Either half counts: the private one may be on a hardware token.
if [ -e "$key_file" ] || [ -L "$key_file" ] || [ -e "$key_file.pub" ] || [ -L "$key_file.pub" ]; then
    section public_key
    cat "$key_file.pub" 2>/dev/null
    section fingerprint
    ssh-keygen -lf "$key_file" 2>/dev/null || ssh-keygen -lf "$key_file.pub" 2>/dev/null
fi
exit 0
