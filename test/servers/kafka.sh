#!/usr/bin/env bash
# Runs Apache Kafka from its Maven artifacts, on loopback.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: kafka.sh start DIR [extra.properties]  start a cluster with its data in DIR
       kafka.sh restart DIR N                 start node N again, on its ports and data
       kafka.sh stop DIR                      kill the cluster
       kafka.sh classpath                     print the jars of Kafka, its tools and Connect
       kafka.sh tool CLASS [ARG...]           run one of Kafka's classes

KAFKA_NODES      the number of brokers (1); three or more replicate three ways
KAFKA_VOTERS     how many of them, from node 1, are controllers too (all)
KAFKA_PORT       the port of node 1, and the next nodes count up from it (free ports)
KAFKA_EXTRA      an extra.properties, for a start that names none
KAFKA_JAVA_OPTS  JVM flags (a small heap and a quick start)
KAFKA_LOG_LEVEL  a Log4j level (WARN)

Node N, from 1, keeps its pid, log and server.properties in DIR/N. Settings in
extra.properties win. There, @NODE@, @PORT@, @CONTROLLER_PORT@ and @PORT1@ to
@PORT4@ (spare, listed in DIR/N/ports) stand for each node's own values, and a
line that starts with "N:" is for node N alone.
END
	exit 2
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/kafka-pom.xml
logging=-Dlog4j2.configurationFile=$here/kafka-log4j2.properties
started='Kafka Server started'
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

properties() {
	local node=$1 replicas=$((nodes < 3 ? nodes : 3)) in_sync=$((nodes < 3 ? 1 : 2))
	local roles=broker listeners=PLAINTEXT://127.0.0.1:@PORT@
	if [ "$node" -le "$controllers" ]; then
		roles=$roles,controller listeners=$listeners,CONTROLLER://127.0.0.1:@CONTROLLER_PORT@
	fi
	cat <<END
process.roles=$roles
node.id=$node
controller.quorum.voters=$voters
controller.listener.names=CONTROLLER
listeners=$listeners
advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@
log.dirs=$dir/$node/data
auto.create.topics.enable=false

default.replication.factor=$replicas
min.insync.replicas=$in_sync
offsets.topic.replication.factor=$replicas
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=$in_sync
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=$replicas
share.coordinator.state.topic.min.isr=$in_sync
share.coordinator.state.topic.num.partitions=1

group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=100

log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=8388608
log.initial.task.delay.ms=100
log.retention.check.interval.ms=500
log.segment.delete.delay.ms=1000

message.max.bytes=83886080
replica.fetch.max.bytes=83886080
socket.request.max.bytes=134217728
END
}

configure() {
	local node=$1 extra=$2 name edits=(-e "s/^$1://" -e '/^[1-9]:/d' -e "s/@NODE@/$1/g")
	for name in PORT CONTROLLER_PORT PORT1 PORT2 PORT3 PORT4; do
		edits+=(-e "s/@$name@/$(port_of "$node" $name)/g")
	done
	{ properties "$node" && cat "$extra"; } | sed "${edits[@]}" >"$dir/$node/server.properties"
}

port_of() { sed -n "s/^$2=//p" "$dir/$1/ports"; }

start() {
	local extra=${1:-${KAFKA_EXTRA:-/dev/null}} node name brokers="" formatting=()
	nodes=${KAFKA_NODES:-1} voters=""
	controllers=${KAFKA_VOTERS:-$nodes}
	[[ $nodes =~ ^[1-9]$ ]] || fail "KAFKA_NODES must be from 1 to 9"
	[ -r "$extra" ] || fail "cannot read $extra"
	[ ! -d "$dir/1" ] || fail "$dir already holds a cluster; use restart, or an empty folder"
	command -v ps >/dev/null || apt_install procps
	prepare_java
	for node in $(seq "$nodes"); do
		mkdir "$dir/$node"
		for name in PORT CONTROLLER_PORT PORT1 PORT2 PORT3 PORT4; do
			pick_port
			[ $name != PORT ] || [ -z "${KAFKA_PORT:-}" ] || port=$((KAFKA_PORT + node - 1))
			echo "$name=$port" >>"$dir/$node/ports"
		done
		brokers="$brokers${brokers:+,}127.0.0.1:$(port_of "$node" PORT)"
		[ "$node" -gt "$controllers" ] || voters="$voters${voters:+,}$node@127.0.0.1:$(port_of "$node" CONTROLLER_PORT)"
	done

	trap stop EXIT
	local cluster_id
	cluster_id=$(printf 'holdfast%08x' $((RANDOM * 32768 + RANDOM)) | base64 | tr -d =)
	for node in $(seq "$nodes"); do
		configure "$node" "$extra"
		"${java_command[@]}" kafka.tools.StorageTool format --cluster-id "$cluster_id" \
			--config "$dir/$node/server.properties" >"$dir/$node/log" 2>&1 &
		formatting[node]=$!
	done
	for node in $(seq "$nodes"); do
		wait "${formatting[node]}" || fail "formatting node $node failed: $(tail -n 30 "$dir/$node/log")"
	done
	for node in $(seq "$nodes"); do launch "$node" kafka.Kafka; done
	for node in $(seq "$nodes"); do await "$node" "$started"; done
	trap - EXIT
	echo "HOLDFAST_TEST_KAFKA=$brokers"
	echo "HOLDFAST_TEST_KAFKA_CLASSPATH=$jars"
}

await_exit() {
	local deadline=$((SECONDS + 10))
	while running "$1" && [ $SECONDS -lt $deadline ]; do sleep 0.1; done
	! running "$1" || fail "node $1 is still running"
}

restart() {
	[ -f "$dir/$1/server.properties" ] || fail "$dir has no node $1"
	await_exit "$1"
	prepare_java
	launch "$1" kafka.Kafka
	await "$1" "$started"
}

# SIGKILL, because the last nodes of a quorum cannot shut down in order, and a
# frozen one hears nothing else. Kafka recovers its logs on a restart.
stop() {
	local node
	for node in 1 2 3 4 5 6 7 8 9; do
		! running $node || kill_node $node
	done
}

case ${1:-}:$# in
classpath:1) classpath ;;
start:2 | start:3)
	mkdir -p "$2"
	dir=$(cd "$2" && pwd -P)
	start "${3:-}"
	;;
restart:3)
	dir=$(cd "$2" && pwd -P)
	restart "$3"
	;;
stop:2)
	[ -d "$2" ] || exit 0
	dir=$(cd "$2" && pwd -P)
	stop
	;;
tool:1) usage ;;
tool:*)
	prepare_java
	exec "${java_command[@]}" "${@:2}"
	;;
*) usage ;;
esac
