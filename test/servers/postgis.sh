#!/usr/bin/env bash
# Starts or stops a throwaway PostgreSQL with PostGIS and pgvector, for Debezium
# to read: postgis.sh start|stop DIR
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/conda.bash
. "$here/conda.bash"

[ $# -eq 2 ] || fail "usage: $0 start|stop DIR"
mkdir -p "$2"
dir=$(cd "$2" && pwd)

# Both DIR and the cache may be closed to the server's user, so it gets a folder
# elsewhere. The programs know their own path, so they are installed there too.
make_home() {
	home=$(mktemp -d /tmp/holdfast-postgis.XXXXXX)
	ln -s "$home" "$dir/home"
	locked conda conda_install "$home/env" postgresql=18 postgis pgvector
	[ "$(id -u)" -ne 0 ] || chown nobody "$home"
}

start() {
	local home password port
	stop
	make_home
	password=$(random_password)
	echo "$password" >"$home/password"
	unprivileged "$home/env/bin/initdb" -D "$home/data" -U holdfast --pwfile "$home/password" \
		-A scram-sha-256 -E UTF8 --locale C --no-sync >"$dir/init.log"
	for _ in 1 2 3 4 5 6 7 8; do
		port=$(random_port)
		if unprivileged "$home/env/bin/pg_ctl" start -s -w -t 120 -D "$home/data" -l "$home/log" \
			-o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c wal_level=logical -c fsync=off" >&2; then
			echo "HOLDFAST_TEST_POSTGIS=postgres://holdfast:$password@127.0.0.1:$port/postgres?sslmode=disable"
			return
		fi
	done
	fail "PostgreSQL did not start: $(tail -n 20 "$home/log")"
}

stop() {
	[ -L "$dir/home" ] || return 0
	end_process QUIT "$dir/home/data/postmaster.pid"
	cp "$dir/home/log" "$dir/postgres.log" 2>/dev/null || true
	rm -rf "$(readlink "$dir/home")" "$dir/home"
}

case $1 in
start) start ;;
stop) stop ;;
*) fail "usage: $0 start|stop DIR" ;;
esac
