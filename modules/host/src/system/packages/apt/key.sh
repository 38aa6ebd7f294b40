# shellcheck shell=sh
# Arguments: a keyring or nothing, then `show` to describe the keys on standard input, or else
# apt-key's own.
export LC_ALL=C APT_KEY_DONT_WARN_ON_DANGEROUS_USAGE=1
keyring=$1
shift
need apt-key
need gpg
[ "$1" = show ] || exec apt-key ${keyring:+--keyring "$keyring"} "$@"

# gpg would otherwise make a folder in the user's home.
home=
clean() { [ -z "$home" ] || rm -rf "$home"; }
finally clean
home=$(private_folder) || exit
gpg --homedir "$home" --quiet --batch --no-autostart --with-colons --show-keys
