#!/usr/bin/env bash
# Provides promtool: the one on PATH, or else Debian's. There is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

case ${1:-} in
start)
	# Newer Debians have promtool in a package of its own.
	command -v promtool >/dev/null || locked promtool apt_unpack promtool promtool prometheus >&2
	echo "HOLDFAST_TEST_PROMTOOL=$(command -v promtool || echo "$cache/promtool")"
	;;
stop) ;;
*) fail "usage: promtool.sh start|stop DIR" ;;
esac
