#!/usr/bin/env bash
# Runs a throwaway MIT Kerberos KDC on loopback.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: kdc.sh start DIR [OPTION...]  start the KDC, with these options of krb5kdc
       kdc.sh stop DIR               stop it; a later start has the same port and principals
       kdc.sh admin DIR REALM QUERY  run a query of kadmin.local

Its realms are HOLDFAST.TEST and STAFF.TEST, whose users the former trusts.
Clients use DIR/krb5.conf.
END
	exit 2
}

# shellcheck source=test/servers/install.bash
. "$(dirname "${BASH_SOURCE[0]}")/install.bash"

[ $# -ge 2 ] || usage
mkdir -p "$2"
dir=$(cd "$2" && pwd -P)
prefix=$cache/krb5
realms=(HOLDFAST.TEST STAFF.TEST)
export KRB5_CONFIG=$dir/krb5.conf KRB5_KDC_PROFILE=$dir/kdc.conf

install() {
	[ ! -x "$prefix/sbin/krb5kdc" ] || return 0
	command -v micromamba >/dev/null || fail "install micromamba, which fetches MIT Kerberos from conda-forge, and try again"
	micromamba create -q -y -p "$prefix" --override-channels -c conda-forge krb5 >&2
}

# Prints a port that is free for TCP and UDP, below those that the kernel hands out and above all that tests use.
free_port() {
	perl -MIO::Socket::INET -e '
		for (1 .. 100) {
			my $port = 30000 + int rand 2000;
			next if grep { !IO::Socket::INET->new(LocalAddr => "127.0.0.1", LocalPort => $port, Proto => $_) } "tcp", "udp";
			print $port;
			exit;
		}
		die "no free port\n"'
}

admin() { "$prefix/sbin/kadmin.local" -r "$1" -p admin -q "$2"; }

create() {
	local addr realm
	addr=127.0.0.1:$(free_port)
	cat >"$KRB5_CONFIG" <<-END
		[libdefaults]
		default_realm = ${realms[0]}
		dns_lookup_kdc = false
		dns_lookup_realm = false
		dns_canonicalize_hostname = false
		rdns = false
		[domain_realm]
		127.0.0.1 = ${realms[0]}
		[realms]
	END
	cat >"$KRB5_KDC_PROFILE" <<-END
		[kdcdefaults]
		kdc_listen = $addr
		kdc_tcp_listen = $addr
		[logging]
		default = FILE:$dir/kdc.log
		[realms]
	END
	for realm in "${realms[@]}"; do
		printf '%s = {\nkdc = %s\n}\n' "$realm" "$addr" >>"$KRB5_CONFIG"
		cat >>"$KRB5_KDC_PROFILE" <<-END
			$realm = {
			database_name = $dir/$realm.db
			key_stash_file = $dir/$realm.stash
			default_principal_flags = +preauth
			}
		END
		"$prefix/sbin/kdb5_util" -r "$realm" create -s -P master
		admin "$realm" "addprinc -pw trust krbtgt/${realms[0]}@${realms[1]}"
	done
}

start() {
	local pid deadline=$((SECONDS + 60))
	locked krb5 install
	command -v ps >/dev/null || apt_install procps
	stop
	[ -f "$KRB5_CONFIG" ] || create >"$dir/create.log" 2>&1 || fail "could not create the realms: $(cat "$dir/create.log")"
	: >"$dir/kdc.log"
	"$prefix/sbin/krb5kdc" -n -r "${realms[0]}" -r "${realms[1]}" -P "$dir/kdc.pid" "$@" </dev/null >>"$dir/kdc.log" 2>&1 &
	pid=$!
	echo "$pid" >"$dir/pid"
	until grep -q 'commencing operation' "$dir/kdc.log"; do
		if ! running "$pid" || [ $SECONDS -gt $deadline ]; then
			stop
			fail "the KDC did not start: $(tail -n 20 "$dir/kdc.log")"
		fi
		sleep 0.05
	done
	echo "HOLDFAST_TEST_KRB5_CONF=$KRB5_CONFIG"
}

running() {
	local state
	state=$(ps -o stat= -p "$1" 2>/dev/null) && [[ $state != *Z* ]]
}

stop() {
	local pid
	[ -f "$dir/pid" ] || return 0
	pid=$(cat "$dir/pid")
	# The pid may have passed to another program since.
	if [[ $(ps -ww -o args= -p "$pid" 2>/dev/null) == *"-P $dir/kdc.pid"* ]]; then
		kill -KILL "$pid"
		while running "$pid"; do sleep 0.05; done
	fi
	rm -f "$dir/pid"
}

case $1:$# in
start:*) start "${@:3}" ;;
stop:2) stop ;;
admin:4) admin "$3" "$4" ;;
*) usage ;;
esac
