#!/usr/bin/env bash
# Provides promtool: the one on PATH, or else Debian's, unpacked into the cache,
# since installing that package would start a server. There is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

# Newer Debians have promtool in a package of its own.
download() { apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; }

install() {
	[ ! -x "$cache/promtool" ] || return 0
	command -v apt-get >/dev/null || fail "put Prometheus's promtool on PATH and try again"
	rm -rf "$cache/promtool.partial"
	mkdir "$cache/promtool.partial"
	cd "$cache/promtool.partial"
	download || { locked apt apt-get -qq update && download; } || fail "apt-get could not download promtool"
	dpkg-deb --extract ./*.deb .
	mv usr/bin/promtool "$cache/promtool"
	cd "$cache"
	rm -rf promtool.partial
}

case ${1:-} in
start)
	command -v promtool >/dev/null || locked promtool install >&2
	echo "HOLDFAST_TEST_PROMTOOL=$(command -v promtool || echo "$cache/promtool")"
	;;
stop) ;;
*) fail "usage: promtool.sh start|stop DIR" ;;
esac
