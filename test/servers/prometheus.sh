#!/usr/bin/env bash
# Provides Prometheus: the one on PATH, or else Debian's. Tests start it
# themselves, so there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

case ${1:-} in
start)
	command -v prometheus >/dev/null || locked prometheus apt_unpack prometheus prometheus >&2
	echo "HOLDFAST_TEST_PROMETHEUS=$(command -v prometheus || echo "$cache/prometheus")"
	;;
stop) ;;
*) fail "usage: prometheus.sh start|stop DIR" ;;
esac
