# Resolves and runs jars from Maven. Before sourcing it, set here to this
# folder, pom to the list of jars, and logging to the JVM flag that sets up logs.
# Each node keeps its pid, log and server.properties in $dir/NODE.

# shellcheck source=test/servers/install.bash
. "$here/install.bash"

# The tests run Java source files, which takes a JDK.
need_java() {
	command -v javac >/dev/null || apt_install default-jdk-headless
}

resolve_jars() {
	local into=$1
	[ ! -d "$into" ] || return 0
	command -v mvn >/dev/null || apt_install maven
	echo "${0##*/}: downloading jars into $into" >&2
	rm -rf "$into.partial"
	mvn --batch-mode --quiet -Dstyle.color=never --file "$pom" -Dmaven.artifact.threads=16 \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$into.partial" >&2 ||
		fail "Maven could not download the jars of $pom"
	mv "$into.partial" "$into"
}

classpath() {
	local jars
	jars=$cache/kafka-$(checksum "$pom")
	if [ ! -d "$jars" ] || ! command -v javac >/dev/null; then
		# Two runs of Maven at once can spoil each other's downloads.
		locked maven need_java || exit
		locked maven resolve_jars "$jars" || exit
	fi
	printf '%s\n' "$jars"/*.jar | paste -s -d : -
}

# provide_classpath VARIABLE start|stop is the whole of a script that has only jars to give.
provide_classpath() {
	local jars
	case ${2:-} in
	start)
		jars=$(classpath)
		echo "$1=$jars"
		;;
	stop) ;;
	*) fail "usage: ${0##*/} start|stop DIR" ;;
	esac
}

# Sets the array java_command.
prepare_java() {
	local flags
	read -r -a flags <<<"${KAFKA_JAVA_OPTS:--Xms64m -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData}"
	jars=$(classpath)
	java_command=(env "CLASSPATH=$jars" java "${flags[@]}" -Djava.net.preferIPv4Stack=true "$logging")
}

# Ports are handed out in turn, so that clusters which start together get different ones.
next_port() {
	local turn
	turn=$(cat "$cache/kafka-port" 2>/dev/null) || turn=$RANDOM
	echo $(((turn + 1) % 8000)) >"$cache/kafka-port"
	echo $((12000 + turn % 8000))
}

# Sets port to one that nothing holds. The range is below the ports that the
# kernel hands out, so a stopped node finds its own still free. No other script
# uses it, as one could take the port while the JVM starts.
pick_port() {
	while :; do
		port=$(locked kafka-port next_port)
		if command -v ss >/dev/null; then
			[ -z "$(ss -Htan "sport = :$port")" ] || continue
		elif [ -r /proc/net/tcp ]; then
			! grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 || continue
		else
			! netstat -an | grep "[.:]$port " >/dev/null || continue
		fi
		return
	done
}

# A recorded pid may since have gone to another program, so check whose it is.
running() {
	[ -f "$dir/$1/pid" ] || return 1
	case $(ps -ww -o args= -p "$(cat "$dir/$1/pid")") in
	*"$dir/$1/server.properties") ;;
	*) return 1 ;;
	esac
}

# launch NODE CLASS
launch() {
	[ ! -f "$dir/$1/log" ] || cat "$dir/$1/log" >>"$dir/$1/log.old"
	: >"$dir/$1/log"
	nohup "${java_command[@]}" "$2" "$dir/$1/server.properties" >>"$dir/$1/log" 2>&1 </dev/null &
	echo $! >"$dir/$1/pid"
}

# await NODE TEXT waits until the node has logged the text.
await() {
	local deadline=$((SECONDS + 240))
	until grep -q "$2" "$dir/$1/log"; do
		if ! kill -0 "$(cat "$dir/$1/pid")" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
			tail -n 30 "$dir/$1/log" >&2
			fail "node $1 did not start; its log is $dir/$1/log"
		fi
		sleep 0.2
	done
}

# A killed process loses its command line before it lets go of its files.
kill_node() {
	local pid deadline=$((SECONDS + 10))
	pid=$(cat "$dir/$1/pid")
	kill -KILL "$pid" 2>/dev/null || true
	while kill -0 "$pid" 2>/dev/null && [ $SECONDS -lt $deadline ]; do
		case $(ps -o stat= -p "$pid") in
		Z*l*) ;; # some of its threads are still ending
		Z*) break ;;
		esac
		sleep 0.1
	done
}
