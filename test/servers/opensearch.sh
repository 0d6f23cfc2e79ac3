#!/usr/bin/env bash
# Starts or stops a throwaway OpenSearch on loopback: opensearch.sh start|stop DIR
set -euo pipefail

version=3.5.0
prefix=${HOLDFAST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast}/opensearch-$version

usage() {
  echo "usage: $0 start|stop DIR" >&2
  exit 2
}
[ $# -eq 2 ] || usage
mkdir -p "$2"
dir=$(cd "$2" && pwd)
home=$dir/opensearch

# OpenSearch refuses to run as root.
unprivileged=(env)
if [ "$(id -u)" -eq 0 ]; then
  unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi

install() {
  [ ! -e "$prefix/.complete" ] || return 0
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "opensearch=$version" >&2
  touch "$prefix/.complete"
}

make_home() {
  mkdir -m 755 "$home"
  if ! "${unprivileged[@]}" test -x "$home"; then
    # DIR is closed to other users, so it only links to the data.
    rmdir "$home"
    ln -s "$(mktemp -d /tmp/holdfast-opensearch.XXXXXX)" "$home"
    chmod 755 "$home/"
  fi
}

configure() {
  # The cache may be closed to the server's user as well.
  cp -al "$prefix" "$real/env" 2>/dev/null || { rm -rf "$real/env" && cp -a "$prefix" "$real/env"; }
  mkdir -p "$real/env/libexec/opensearch/plugins" "$run/config" "$run/tmp" "$run/logs"
  cp "$prefix/libexec/opensearch/config/log4j2.properties" "$run/config"
  printf '%s\n' -Xms384m -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch \
    "-Djava.io.tmpdir=$run/tmp" -javaagent:agent/opensearch-agent.jar >"$run/config/jvm.options"
  cat >"$run/config/opensearch.yml" <<YAML
discovery.type: single-node
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
path.data: "$run/data"
path.logs: "$run/logs"
cluster.routing.allocation.disk.threshold_enabled: false
# Low, so that a test can pass it cheaply.
http.max_content_length: 16mb
YAML
  [ "$(id -u)" -ne 0 ] || chown -R nobody "$run"
}

start() {
  local pid url
  install
  stop
  make_home
  real=$(cd "$home" && pwd -P)
  run=$real/run
  configure
  (cd / && OPENSEARCH_JAVA_HOME=$real/env/lib/jvm OPENSEARCH_PATH_CONF=$run/config OPENSEARCH_TMPDIR=$run/tmp \
    exec "${unprivileged[@]}" "$real/env/libexec/opensearch/bin/opensearch") </dev/null >"$dir/opensearch.log" 2>&1 &
  pid=$!
  echo "$pid" >"$dir/opensearch.pid"
  for _ in $(seq 600); do
    kill -0 "$pid" 2>/dev/null || break
    if [ -s "$run/logs/http.ports" ]; then
      url=http://$(head -n 1 "$run/logs/http.ports")
      if curl -fs --noproxy '*' -o /dev/null "$url/_cluster/health?wait_for_status=yellow&timeout=5s"; then
        echo "HOLDFAST_TEST_OPENSEARCH=$url"
        return
      fi
    fi
    sleep 0.5
  done
  tail -n 30 "$dir/opensearch.log" >&2
  stop
  exit 1
}

stop() {
  local pid
  if pid=$(cat "$dir/opensearch.pid" 2>/dev/null) && kill -KILL "$pid" 2>/dev/null; then
    for _ in $(seq 50); do
      kill -0 "$pid" 2>/dev/null || break
      sleep 0.1
    done
  fi
  rm -f "$dir/opensearch.pid"
  [ ! -d "$home" ] || rm -rf "$(cd "$home" && pwd -P)" "$home"
}

case $1 in
start) start ;;
stop) stop ;;
*) usage ;;
esac
