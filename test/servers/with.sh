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

starting=()
for server in "${servers[@]}"; do
	mkdir "$work/$server"
	"$here/$server.sh" start "$work/$server" >"$work/$server.env" &
	starting+=($!)
done
for i in "${!servers[@]}"; do
	wait "${starting[i]}" || fail "${servers[i]} did not start"
	while IFS= read -r line; do
		[ -z "$line" ] || export "${line?}"
	done <"$work/${servers[i]}.env"
done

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
