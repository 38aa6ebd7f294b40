# shellcheck shell=sh
# Makes an SSH key. Arguments: its file, UID:GID, a comment or nothing, then ssh-keygen's options.
# Standard input has the passphrase twice, which ssh-keygen reads there when it has no terminal.
set -e
need ssh-keygen
need setsid
file=$1 owner=$2 comment=${3:-ansible-generated on $(uname -n)}
shift 3
if [ ! -d "${file%/*}" ]; then
    mkdir -m 700 -- "${file%/*}"
    chown -h -- "$owner" "${file%/*}"
fi
# The user may own the folder, so the key is made where no link of theirs can lead it astray.
private=
clean() { [ -z "$private" ] || rm -rf "$private"; }
finally clean
private=$(private_folder)
SSH_ASKPASS_REQUIRE=never setsid ssh-keygen -q -f "$private/key" -C "$comment" "$@"
chown -- "$owner" "$private/key" "$private/key.pub"
rm -f -- "$file" "$file.pub"
mv -- "$private/key.pub" "$file.pub"
mv -- "$private/key" "$file"
