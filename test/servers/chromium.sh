#!/usr/bin/env bash
# Provides Chromium: the one on PATH, or else Debian's. Tests start it
# themselves, so there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

browser() { command -v chromium || command -v chromium-browser || command -v google-chrome; }

case ${1:-} in
start)
	browser >/dev/null || apt_install chromium fonts-dejavu-core
	echo "HOLDFAST_TEST_CHROMIUM=$(browser)"
	;;
stop) ;;
*) fail "usage: chromium.sh start|stop DIR" ;;
esac
