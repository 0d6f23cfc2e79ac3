#!/usr/bin/env bash
# Runs Apicurio Registry on loopback, with its schemas in memory: registry.sh start|stop DIR
# HOLDFAST_TEST_REGISTRY is the URL of its Confluent-compatible API.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

version=3.3.3
app=$cache/apicurio-$version
least_java=21
own_jdk=$cache/openjdk-25

fits() {
	local major
	major=$("$1" -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java\.specification\.version = \([0-9]*\).*/\1/p')
	[ "${major:-0}" -ge $least_java ]
}

# Prints the path of a Java that is new enough. The default one often is not.
find_java() {
	local java
	for java in "${JAVA_HOME:-}/bin/java" java /usr/lib/jvm/*/bin/java /Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java; do
		if command -v "$java" >/dev/null && fits "$java"; then
			command -v "$java"
			return
		fi
	done
	[ -f "$own_jdk/complete" ] && echo "$own_jdk/lib/jvm/bin/java"
}

install_java() {
	! find_java >/dev/null || return 0
	if ! command -v micromamba >/dev/null; then
		apt_install "openjdk-$least_java-jre-headless"
		return
	fi
	echo "registry.sh: installing a JDK into $own_jdk"
	rm -rf "$own_jdk"
	micromamba create -q -y -p "$own_jdk" --override-channels -c conda-forge openjdk=25
	touch "$own_jdk/complete"
}

install_app() {
	[ ! -d "$app" ] || return 0
	command -v mvn >/dev/null || apt_install maven
	echo "registry.sh: downloading Apicurio into $app"
	rm -rf "$app.partial"
	mkdir "$app.partial"
	(cd "$app.partial" && mvn --batch-mode --quiet -Dstyle.color=never org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
		"-Dartifact=io.apicurio:apicurio-registry-app:$version:tar.gz:all" -DoutputDirectory=.) || fail "Maven could not download Apicurio"
	tar -C "$app.partial" -xzf "$app.partial"/*.tar.gz
	rm "$app.partial"/*.tar.gz
	mv "$app.partial" "$app"
}

# A recorded pid may since have gone to another program, so check whose it is.
running() {
	[ -f "$dir/pid" ] || return 1
	case $(ps -ww -o args= -p "$(cat "$dir/pid")") in
	*"-Djava.io.tmpdir=$dir "*) ;;
	*) return 1 ;;
	esac
}

# Port 0 lets the kernel choose, and the log then says which it chose.
launch() {
	cd "$dir"
	: >log
	nohup "$(find_java)" -Xms64m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
		"-Djava.io.tmpdir=$dir" -Djava.net.preferIPv4Stack=true \
		-Dquarkus.http.host=127.0.0.1 -Dquarkus.http.port=0 -Dquarkus.management.host=127.0.0.1 -Dquarkus.management.port=0 \
		'-Dquarkus.log.category."io.quarkus".level=INFO' -jar "$app/quarkus-run.jar" >log 2>&1 </dev/null &
	echo $! >pid
}

start() {
	local url deadline
	! running || fail "$dir already has a registry running"
	command -v ps >/dev/null || apt_install procps
	command -v curl >/dev/null || apt_install curl
	locked maven install_java >&2
	locked maven install_app >&2
	trap stop EXIT
	launch
	deadline=$((SECONDS + 240))
	until url=$(sed -n 's|.*Listening on: \(http://127\.0\.0\.1:[0-9]*\).*|\1/apis/ccompat/v7|p' "$dir/log") &&
		[ -n "$url" ] && curl -fs --noproxy '*' --max-time 30 -o /dev/null "$url/subjects"; do
		if ! kill -0 "$(cat "$dir/pid")" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
			tail -n 30 "$dir/log" >&2
			fail "Apicurio did not start; its log is $dir/log"
		fi
		sleep 0.3
	done
	trap - EXIT
	echo "HOLDFAST_TEST_REGISTRY=$url"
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
*) fail "usage: registry.sh start|stop DIR" ;;
esac
