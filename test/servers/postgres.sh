#!/usr/bin/env bash
# Starts or stops a throwaway PostgreSQL on loopback: postgres.sh start|stop DIR
set -euo pipefail

usage() {
  echo "usage: $0 start|stop DIR" >&2
  exit 2
}
[ $# -eq 2 ] || usage
mkdir -p "$2"
dir=$(cd "$2" && pwd)
home=$dir/postgres

find_bin() {
  local initdb
  initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
  [ -x "$initdb" ] || initdb=$(command -v initdb) || return 1
  dirname "$initdb"
}

install() {
  local sudo=()
  [ "$(id -u)" -eq 0 ] || sudo=(sudo -n)
  if "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql; then
    return
  fi
  # Without the right to use apt, a private copy will do.
  micromamba create -q -y -p "$private" --override-channels -c conda-forge postgresql
}

# PostgreSQL refuses to run as root.
unprivileged() {
  if [ "$(id -u)" -eq 0 ]; then
    (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
  else
    "$@"
  fi
}

make_home() {
  mkdir "$home"
  [ "$(id -u)" -eq 0 ] || return 0
  chown nobody "$home"
  if ! unprivileged test -w "$home"; then
    # DIR is closed to other users, so it only links to the data.
    rmdir "$home"
    ln -s "$(mktemp -d /tmp/holdfast-postgres.XXXXXX)" "$home"
    chown nobody "$home/"
  fi
}

start() {
  local bin real password port
  private=${HOLDFAST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast}/postgresql
  PATH=$PATH:$private/bin
  find_bin >/dev/null || install >&2
  bin=$(find_bin)
  stop
  make_home
  real=$(cd "$home" && pwd -P)
  password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
  echo "$password" | unprivileged sh -c 'umask 077 && cat >"$1"' sh "$real/password"
  unprivileged "$bin/initdb" -D "$real/data" -U holdfast --pwfile "$real/password" \
    -A scram-sha-256 -E UTF8 --locale C --no-sync >"$dir/postgres-init.log"
  for _ in 1 2 3 4 5 6 7 8; do
    port=$((20000 + RANDOM % 10000))
    if unprivileged "$bin/pg_ctl" start -s -w -t 120 -D "$real/data" -l "$real/log" \
      -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=200" >&2; then
      echo "HOLDFAST_TEST_POSTGRES=postgres://holdfast:$password@127.0.0.1:$port/postgres?sslmode=disable"
      return
    fi
  done
  tail -n 20 "$real/log" >&2
  exit 1
}

stop() {
  local pid
  [ -d "$home" ] || return 0
  if pid=$(head -n 1 "$home/data/postmaster.pid" 2>/dev/null) && kill -QUIT "$pid" 2>/dev/null; then
    for _ in $(seq 300); do
      [ -e "$home/data/postmaster.pid" ] || break
      sleep 0.1
    done
  fi
  cp "$home/log" "$dir/postgres.log" 2>/dev/null || true
  rm -rf "$(cd "$home" && pwd -P)" "$home"
}

case $1 in
start) start ;;
stop) stop ;;
*) usage ;;
esac
