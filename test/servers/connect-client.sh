#!/usr/bin/env bash
# Provides the classpath of the library with which AKHQ calls Kafka Connect.
# The jars are cached, and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/connect-client-pom.xml
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

provide_classpath HOLDFAST_TEST_CONNECT_CLIENT "$@"
