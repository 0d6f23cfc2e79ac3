#!/usr/bin/env bash
# Runs the oldest Kafka that Holdfast supports, and its ZooKeeper, on loopback.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/kafka-old-pom.xml
logging=-Dlog4j.configuration=file:$here/kafka-old-log4j.properties
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

zookeeper_properties() {
	cat <<END
dataDir=$dir/zookeeper/data
clientPortAddress=127.0.0.1
clientPort=$zookeeper_port
admin.enableServer=false
END
}

broker_properties() {
	cat <<END
broker.id=1
listeners=PLAINTEXT://127.0.0.1:$broker_port
log.dirs=$dir/broker/data
zookeeper.connect=127.0.0.1:$zookeeper_port
zookeeper.connection.timeout.ms=60000
zookeeper.session.timeout.ms=60000
auto.create.topics.enable=false

offsets.topic.replication.factor=1
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1

group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=100

log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=8388608
log.retention.check.interval.ms=500

message.max.bytes=83886080
socket.request.max.bytes=134217728
END
}

start() {
	[ ! -d "$dir/broker" ] || fail "$dir already holds a broker; use an empty folder"
	command -v ps >/dev/null || apt_install procps
	prepare_java
	pick_port && zookeeper_port=$port
	pick_port && broker_port=$port
	mkdir "$dir/zookeeper" "$dir/broker"
	zookeeper_properties >"$dir/zookeeper/server.properties"
	broker_properties >"$dir/broker/server.properties"

	trap stop EXIT
	launch zookeeper org.apache.zookeeper.server.ZooKeeperServerMain
	await zookeeper 'binding to port'
	launch broker kafka.Kafka
	await broker 'KafkaServer id=1. started'
	trap - EXIT
	echo "HOLDFAST_TEST_KAFKA_OLD=127.0.0.1:$broker_port"
}

stop() {
	local node
	for node in broker zookeeper; do
		! running $node || kill_node $node
	done
}

case ${1:-}:$# in
start:2 | stop:2)
	mkdir -p "$2"
	dir=$(cd "$2" && pwd -P)
	"$1"
	;;
*) fail "usage: kafka-old.sh start|stop DIR" ;;
esac
