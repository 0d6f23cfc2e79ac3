#!/usr/bin/env bash
# Provides the classpath of the library with which AKHQ calls Kafka Connect.
# The jars are cached, and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/connect-client-pom.xml
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

case ${1:-} in
start)
	jars=$(classpath)
	echo "HOLDFAST_TEST_CONNECT_CLIENT=$jars"
	;;
stop) ;;
*) fail "usage: connect-client.sh start|stop DIR" ;;
esac
