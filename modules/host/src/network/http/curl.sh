# shellcheck shell=sh
# Makes one request, which standard input describes, so that no login shows in the process list.
# The body goes to the file $1, whose folder is removed if we are stopped; the headers are printed.
need curl
trap 'trap "" HUP INT TERM PIPE; rm -rf "${1%/*}"; exit 143' HUP INT TERM PIPE
: >"$1"
# curl alone does not read the upper-case name.
[ -n "${http_proxy:-}" ] || [ -z "${HTTP_PROXY:-}" ] || export http_proxy="$HTTP_PROXY"
curl -q --silent --show-error --globoff --dump-header - --output "$1" --config -
