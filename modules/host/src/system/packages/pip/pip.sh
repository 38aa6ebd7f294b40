# shellcheck shell=sh
# Arguments: the folder to enter, a umask, a Python, and `yes` to change the system's packages (each
# may be empty); then a command. The command `pip` stands for that Python's pip, or the one on PATH.
[ -z "$1" ] || cd -- "$1" || exit
[ -z "$2" ] || umask "$2" || exit
python=$3
[ -z "$4" ] || export PIP_BREAK_SYSTEM_PACKAGES=1
shift 4
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1
if [ "$1" = pip ]; then
    shift
    if [ -n "$python" ]; then
        set -- "$python" -m pip "$@"
    elif has pip3; then
        set -- pip3 "$@"
    else
        set -- pip "$@"
    fi
fi
need "$1"
exec "$@"
