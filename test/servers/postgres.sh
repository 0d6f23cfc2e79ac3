#!/usr/bin/env bash
# Starts or stops throwaway PostgreSQL servers on loopback: postgres.sh start|stop DIR
#
#   HOLDFAST_TEST_POSTGRES            a server on its own, which allows logical decoding
#   HOLDFAST_TEST_PGBOUNCER           PgBouncer in transaction mode, before any of its databases
#   HOLDFAST_TEST_PGBOUNCER_PIDFILE   the file that holds PgBouncer's pid
#   HOLDFAST_TEST_PGBOUNCER_RESTART   a program that kills PgBouncer if it runs, and starts it on the same port
#   HOLDFAST_TEST_POSTGRES_PRIMARY    a second server, whose commits wait for its standby
#   HOLDFAST_TEST_PGBOUNCER_PRIMARY   the same, through PgBouncer
#   HOLDFAST_TEST_POSTGRES_STANDBY    that standby
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

usage() { fail "usage: $0 start|stop|restart-pgbouncer DIR"; }
[ $# -eq 2 ] || usage
mkdir -p "$2"
dir=$(cd "$2" && pwd)
home=$dir/postgres
private=$cache/postgresql
PATH=$PATH:/usr/sbin:$private/bin

find_bin() {
  local initdb
  initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
  [ -x "$initdb" ] || initdb=$(command -v initdb) || return 1
  dirname "$initdb"
}

install() {
  # Without the right to use apt, a private copy will do.
  (apt_install postgresql) ||
    locked postgresql micromamba create -q -y -p "$private" --override-channels -c conda-forge postgresql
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

# write FILE copies its input to a file that only the servers may read.
write() { unprivileged sh -c 'umask 077 && cat >"$1"' sh "$1"; }

url() { echo "postgres://holdfast:$password@127.0.0.1:$1/${2:-postgres}?sslmode=disable"; }

# start_server NAME [OPTIONS] prints the server's port.
start_server() {
  local port
  for _ in 1 2 3 4 5 6 7 8; do
    port=$(random_port)
    if unprivileged "$bin/pg_ctl" start -s -w -t 120 -D "$real/$1" -l "$real/$1.log" \
      -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=200 ${2:-}" >&2; then
      echo "$port"
      return
    fi
  done
  tail -n 20 "$real/$1.log" >&2
  return 1
}

# The pool is small, and is used in turn, so that clients really share and swap
# server connections. The reserve serves those who wait behind a frozen client.
configure_pgbouncer() {
  echo "\"holdfast\" \"$password\"" | write "$real/pgbouncer.users"
  write "$real/pgbouncer.ini" <<EOF
[databases]
replicated = host=127.0.0.1 port=$primary dbname=postgres
* = host=127.0.0.1 port=$single

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $1
unix_socket_dir =
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
reserve_pool_size = 12
reserve_pool_timeout = 1
server_idle_timeout = 10
server_login_retry = 1
max_client_conn = 500
auth_type = scram-sha-256
auth_file = $real/pgbouncer.users
auth_user = holdfast
admin_users = holdfast
pidfile = $real/pgbouncer.pid
logfile = $real/pgbouncer.log
EOF
}

# PgBouncer goes to the background before it listens, and exits if it cannot.
run_pgbouncer() {
  : | write "$real/pgbouncer.log"
  unprivileged pgbouncer -d -q "$real/pgbouncer.ini" </dev/null >/dev/null 2>&1 || return 1
  for _ in $(seq 600); do
    ! grep -q 'process up' "$real/pgbouncer.log" || return 0
    ! grep -q FATAL "$real/pgbouncer.log" || return 1
    sleep 0.05
  done
  return 1
}

# start_pgbouncer prints the pooler's port.
start_pgbouncer() {
  local port
  for _ in 1 2 3 4 5 6 7 8; do
    port=$(random_port)
    configure_pgbouncer "$port"
    if run_pgbouncer; then
      echo "$port"
      return
    fi
  done
  tail -n 20 "$real/pgbouncer.log" >&2
  return 1
}

stop_pgbouncer() {
  local pid
  if pid=$(cat "$home/pgbouncer.pid" 2>/dev/null); then
    kill -KILL "$pid" 2>/dev/null || true
  fi
  rm -f "$home/pgbouncer.pid"
  cat "$home/pgbouncer.log" >>"$dir/pgbouncer.log" 2>/dev/null || true
}

restart_pgbouncer() {
  real=$(cd "$home" && pwd -P)
  stop_pgbouncer
  # The port is free only once the old process has gone.
  for _ in $(seq 50); do
    ! run_pgbouncer || return 0
    sleep 0.1
  done
  fail "PgBouncer did not start again: $(tail -n 5 "$real/pgbouncer.log")"
}

start() {
  local bin real password single primary standby pooler
  find_bin >/dev/null || install >&2
  command -v pgbouncer >/dev/null || apt_install pgbouncer
  bin=$(find_bin)
  stop
  make_home
  real=$(cd "$home" && pwd -P)
  password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
  echo "$password" | write "$real/password"
  unprivileged "$bin/initdb" -D "$real/data" -U holdfast --pwfile "$real/password" \
    -A scram-sha-256 -E UTF8 --locale C --no-sync >"$dir/postgres-init.log"
  unprivileged cp -Rp "$real/data" "$real/primary"
  unprivileged cp -Rp "$real/data" "$real/standby"

  single=$(start_server data "-c wal_level=logical")
  primary=$(start_server primary "-c shared_buffers=16MB -c synchronous_standby_names=standby")
  # This is no option, so that a test can cut the standby off with ALTER SYSTEM.
  echo "primary_conninfo = '$(url "$primary")&application_name=standby'" >>"$real/standby/postgresql.conf"
  : | write "$real/standby/standby.signal"
  standby=$(start_server standby "-c shared_buffers=16MB -c wal_retrieve_retry_interval=100ms")
  pooler=$(start_pgbouncer)
  printf '#!/usr/bin/env bash\nexec %q restart-pgbouncer %q\n' "$here/postgres.sh" "$dir" >"$dir/restart-pgbouncer"
  chmod +x "$dir/restart-pgbouncer"

  echo "HOLDFAST_TEST_POSTGRES=$(url "$single")"
  echo "HOLDFAST_TEST_PGBOUNCER=$(url "$pooler")"
  echo "HOLDFAST_TEST_PGBOUNCER_PIDFILE=$real/pgbouncer.pid"
  echo "HOLDFAST_TEST_PGBOUNCER_RESTART=$dir/restart-pgbouncer"
  echo "HOLDFAST_TEST_POSTGRES_PRIMARY=$(url "$primary")"
  echo "HOLDFAST_TEST_PGBOUNCER_PRIMARY=$(url "$pooler" replicated)"
  echo "HOLDFAST_TEST_POSTGRES_STANDBY=$(url "$standby")"
}

stop_server() {
  local pid
  if pid=$(head -n 1 "$home/$1/postmaster.pid" 2>/dev/null) && kill -QUIT "$pid" 2>/dev/null; then
    for _ in $(seq 300); do
      [ -e "$home/$1/postmaster.pid" ] || break
      sleep 0.1
    done
  fi
}

stop() {
  [ -d "$home" ] || return 0
  stop_pgbouncer
  stop_server standby
  stop_server primary
  stop_server data
  cp "$home/data.log" "$dir/postgres.log" 2>/dev/null || true
  rm -rf "$(cd "$home" && pwd -P)" "$home"
}

case $1 in
start) start ;;
stop) stop ;;
restart-pgbouncer) restart_pgbouncer ;;
*) usage ;;
esac
