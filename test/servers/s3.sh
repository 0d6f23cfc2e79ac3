#!/usr/bin/env bash
# Starts or stops a throwaway S3 server (SeaweedFS) on loopback: s3.sh start|stop DIR
set -euo pipefail

# shellcheck source=test/servers/install.bash
. "$(dirname "${BASH_SOURCE[0]}")/install.bash"

[ $# -eq 2 ] || fail "usage: s3.sh start|stop DIR"
mkdir -p "$2"
dir=$(cd "$2" && pwd)
prefix=$cache/seaweedfs

access_key=holdfast-test
secret_key=holdfast-test-secret
bucket=holdfast

install() {
	[ ! -x "$prefix/bin/weed" ] || return 0
	command -v micromamba >/dev/null || fail "install micromamba, which fetches SeaweedFS from conda-forge, and try again"
	micromamba create -q -y -p "$prefix" --override-channels -c conda-forge seaweedfs >&2
}

# Prints the first of eight free ports in a row, below those that the kernel hands out.
free_ports() {
	perl -MIO::Socket::INET -e '
		for (1 .. 100) {
			my $base = 10000 + 8 * int rand 250;
			next if grep { !IO::Socket::INET->new(LocalAddr => "127.0.0.1", LocalPort => $_) } $base .. $base + 7;
			print $base;
			exit;
		}
		die "no free ports\n"'
}

request() {
	curl -fs -o /dev/null --noproxy '*' --max-time 20 --aws-sigv4 aws:amz:us-east-1:s3 --user "$access_key:$secret_key" \
		-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

running() {
	local state
	state=$(ps -o stat= -p "$1" 2>/dev/null) && [[ $state != *Z* ]]
}

start() {
	local base pid endpoint deadline=$((SECONDS + 180))
	locked seaweedfs install
	command -v curl >/dev/null || apt_install curl
	command -v ps >/dev/null || apt_install procps
	stop
	mkdir -p "$dir/s3-data"
	cat >"$dir/s3.json" <<-JSON
		{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "$access_key", "secretKey": "$secret_key"}]}]}
	JSON
	base=$(free_ports)
	endpoint=http://127.0.0.1:$((base + 6))
	cd "$dir"
	"$prefix/bin/weed" -logtostderr server -dir="$dir/s3-data" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
		-master.port="$base" -master.port.grpc=$((base + 1)) -master.peers=none -master.volumeSizeLimitMB=1024 \
		-volume.port=$((base + 2)) -volume.port.grpc=$((base + 3)) -volume.max=200 -volume.minFreeSpace=100MiB \
		-filer -filer.port=$((base + 4)) -filer.port.grpc=$((base + 5)) -filer.localSocket=filer.sock \
		-s3 -s3.port=$((base + 6)) -s3.port.grpc=$((base + 7)) -s3.port.iceberg=0 -s3.localSocket=s3.sock -s3.config="$dir/s3.json" \
		</dev/null >"$dir/s3.log" 2>&1 &
	pid=$!
	echo "$pid" >"$dir/s3.pid"
	echo "$base" >"$dir/s3.port"

	# It listens well before it can store anything.
	until request -X PUT --data-binary ready "$endpoint/$bucket/ready" && request -X DELETE "$endpoint/$bucket/ready"; do
		if ! running "$pid" || [ "$SECONDS" -gt "$deadline" ]; then
			tail -n 20 "$dir/s3.log" >&2
			stop
			fail "SeaweedFS did not start"
		fi
		sleep 0.3
		request -X PUT "$endpoint/$bucket" || true
	done
	echo "HOLDFAST_TEST_S3=$endpoint"
	echo "HOLDFAST_TEST_S3_BUCKET=$bucket"
	echo "HOLDFAST_TEST_S3_ACCESS_KEY=$access_key"
	echo "HOLDFAST_TEST_S3_SECRET_KEY=$secret_key"
}

stop() {
	local pid base port
	[ -f "$dir/s3.pid" ] || return 0
	pid=$(cat "$dir/s3.pid")
	# The pid may have passed to another program since.
	if [[ $(ps -ww -o args= -p "$pid" 2>/dev/null) == *"-dir=$dir/s3-data "* ]]; then
		kill -KILL "$pid"
		while running "$pid"; do sleep 0.05; done
		# It also serves gRPC on sockets of its own naming.
		base=$(cat "$dir/s3.port")
		for port in $(seq "$base" $((base + 7))); do
			rm -f /tmp/seaweedfs-*-"$port".sock
		done
	fi
	rm -rf "$dir/s3.pid" "$dir/s3.port" "$dir/s3-data" "$dir/filer.sock" "$dir/s3.sock"
}

case $1 in
start) start ;;
stop) stop ;;
*) fail "usage: s3.sh start|stop DIR" ;;
esac
