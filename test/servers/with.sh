#!/usr/bin/env bash
# Runs a command with test servers: with.sh kafka postgres -- go test -tags real ./...
# The command sees the variables that the servers' scripts print.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

servers=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
	[ "$1" != with ] && [ -x "$here/$1.sh" ] || fail "there is no server named $1 in $here"
	servers+=("$1")
	shift
done
[ ${#servers[@]} -gt 0 ] && [ $# -gt 1 ] || fail "usage: with.sh SERVER... -- COMMAND [ARG...]"
shift

work=$(mktemp -d "${TMPDIR:-/tmp}/holdfast-servers.XXXXXX")
# Some servers refuse to run as root, and need to reach their folder as another user.
chmod 755 "$work"
command_pid=""

finish() {
	local code=$? server
	trap '' HUP INT TERM
	[ -z "$command_pid" ] || kill "$command_pid" 2>/dev/null || true
	# A server that is still starting has not yet recorded its pid.
	wait
	for server in "${servers[@]}"; do
		"$here/$server.sh" stop "$work/$server" >&2 || echo "with.sh: could not stop $server" >&2 &
	done
	wait
	rm -rf "$work" || true
	exit "$code"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Starts the servers side by side, and exports what they print.
start() {
	local server line starting=()
	for server in "$@"; do
		mkdir "$work/$server"
		"$here/$server.sh" start "$work/$server" >"$work/$server.env" &
		starting+=($!)
	done
	for server in "$@"; do
		wait "${starting[0]}" || fail "$server did not start"
		starting=("${starting[@]:1}")
		while IFS= read -r line; do
			[ -z "$line" ] || export "${line?}"
		done <"$work/$server.env"
	done
}

# The Iceberg catalog goes last, since it reads the variables that s3.sh prints.
first=() last=()
for server in "${servers[@]}"; do
	if [ "$server" = iceberg ]; then last+=("$server"); else first+=("$server"); fi
done
[ ${#first[@]} = 0 ] || start "${first[@]}"
[ ${#last[@]} = 0 ] || start "${last[@]}"

# In the background, so that a signal is acted on at once. The subshell gives
# the command back the signals that a background job would ignore.
(
	trap - INT QUIT
	exec "$@"
) <&0 &
command_pid=$!
code=0
wait "$command_pid" || code=$?
command_pid=""
exit "$code"
