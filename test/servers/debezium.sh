#!/usr/bin/env bash
# Provides the classpath of Debezium's PostgreSQL and MySQL sources and a Kafka Connect
# that can run them. The jars are cached, and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/debezium-pom.xml
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

provide_classpath HOLDFAST_TEST_DEBEZIUM "$@"
