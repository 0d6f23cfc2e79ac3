#!/usr/bin/env bash
# Provides Debezium's PostgreSQL source, as a folder for Kafka Connect's
# plugin.path. It is cached, and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"
# shellcheck source=test/servers/maven.bash
. "$here/maven.bash"

version=3.2.0.Final
plugins=$cache/debezium-$version

case ${1:-} in
start)
	[ -d "$plugins" ] || locked debezium unpack_from_maven "io.debezium:debezium-connector-postgres:$version:tar.gz:plugin" "$plugins" >&2
	echo "HOLDFAST_TEST_DEBEZIUM=$plugins"
	;;
stop) ;;
*) fail "usage: debezium.sh start|stop DIR" ;;
esac
