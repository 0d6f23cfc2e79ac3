#!/usr/bin/env bash
# Starts or stops a throwaway MySQL on loopback, for Debezium to read: mysql.sh start|stop DIR
#
#   HOLDFAST_TEST_MYSQL          the server's URL
#   HOLDFAST_TEST_MYSQL_CLIENT   the program mysql
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/conda.bash
. "$here/conda.bash"

[ $# -eq 2 ] || fail "usage: $0 start|stop DIR"
mkdir -p "$2"
dir=$(cd "$2" && pwd)
prefix=$cache/mysql-9
mysqld=("$prefix/bin/mysqld" --no-defaults --user="$(id -un)" --datadir="$dir/data" --log-error="$dir/mysqld.log"
	--innodb-buffer-pool-size=32M --innodb-redo-log-capacity=16M --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0)

# launch PORT fails if the server ends before it is ready, as when the port is taken.
launch() {
	: >"$dir/mysqld.log"
	"${mysqld[@]}" --port="$1" --bind-address=127.0.0.1 --socket= --mysqlx=OFF --sync-binlog=0 \
		--pid-file="$dir/mysqld.pid" --init-file="$dir/init.sql" </dev/null >>"$dir/mysqld.log" 2>&1 &
	echo $! >"$dir/pid"
	local deadline=$((SECONDS + 120))
	until grep -q 'ready for connections' "$dir/mysqld.log"; do
		kill -0 $! 2>/dev/null || return 1
		[ $SECONDS -lt $deadline ] || { stop && fail "MySQL did not start; its log is $dir/mysqld.log"; }
		sleep 0.2
	done
}

start() {
	local password port
	locked mysql conda_install "$prefix" mysql-server=9 mysql-client=9
	stop
	password=$(random_password)
	printf '%s\n' "CREATE USER IF NOT EXISTS holdfast IDENTIFIED BY '$password';" "GRANT ALL ON *.* TO holdfast;" >"$dir/init.sql"
	"${mysqld[@]}" --initialize-insecure >&2 || fail "MySQL made no data folder: $(tail -n 20 "$dir/mysqld.log")"
	for _ in 1 2 3 4; do
		port=$(random_port)
		if launch "$port"; then
			echo "HOLDFAST_TEST_MYSQL=mysql://holdfast:$password@127.0.0.1:$port"
			echo "HOLDFAST_TEST_MYSQL_CLIENT=$prefix/bin/mysql"
			return
		fi
	done
	fail "MySQL did not start: $(tail -n 20 "$dir/mysqld.log")"
}

stop() {
	end_process KILL "$dir/pid"
	rm -rf "$dir/data" "$dir/pid"
}

case $1 in
start) start ;;
stop) stop ;;
*) fail "usage: $0 start|stop DIR" ;;
esac
