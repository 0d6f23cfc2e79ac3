#!/usr/bin/env bash
# Runs Apache Iceberg's REST catalog on loopback: iceberg.sh start|stop DIR
# Tables lie in DIR/warehouse, unless they or their namespace have a location.
# That may be on S3 if the variables that s3.sh prints are set.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/iceberg-pom.xml
# shellcheck source=test/servers/kafka.bash
. "$here/kafka.bash"

# A recorded pid may since have gone to another program, so check whose it is.
running() {
	[ -f "$dir/pid" ] && [[ $(ps -ww -o args= -p "$(cat "$dir/pid")") == *"IcebergCatalog.java $dir" ]]
}

start() {
	local jars url deadline
	command -v ps >/dev/null || apt_install procps
	! running || fail "$dir already has a catalog running"
	jars=$(classpath)
	trap stop EXIT
	: >"$dir/log"
	CLASSPATH=$jars AWS_EC2_METADATA_DISABLED=true nohup java -Xms64m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
		"-Djava.io.tmpdir=$dir" -Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
		"$here/IcebergCatalog.java" "$dir" >"$dir/log" 2>&1 </dev/null &
	echo $! >"$dir/pid"
	deadline=$((SECONDS + 240))
	until url=$(sed -n 's/^Listening on //p' "$dir/log") && [ -n "$url" ]; do
		if ! kill -0 "$(cat "$dir/pid")" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
			tail -n 30 "$dir/log" >&2
			fail "the catalog did not start; its log is $dir/log"
		fi
		sleep 0.2
	done
	trap - EXIT
	echo "HOLDFAST_TEST_ICEBERG=$url"
}

stop() {
	! running || kill -KILL "$(cat "$dir/pid")" 2>/dev/null || true
	rm -f "$dir/pid"
}

case ${1:-}:$# in
start:2 | stop:2)
	mkdir -p "$2"
	dir=$(cd "$2" && pwd -P)
	"$1"
	;;
*) fail "usage: iceberg.sh start|stop DIR" ;;
esac
