#!/usr/bin/env bash
# Provides the classpath of Debezium's JDBC sink and a Kafka Connect
# that can run it. The jars are cached, and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/debezium-jdbc-pom.xml
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

provide_classpath HOLDFAST_TEST_DEBEZIUM_JDBC "$@"
