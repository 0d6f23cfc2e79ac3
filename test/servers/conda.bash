# What postgis.sh and mysql.sh share. Set here to this folder before sourcing it.

# shellcheck source=test/servers/install.bash
. "$here/install.bash"

# conda_install PREFIX PACKAGE...
conda_install() {
	[ ! -e "$1/.complete" ] || return 0
	rm -rf "$1"
	micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2
	touch "$1/.complete"
}

random_password() { od -An -N12 -tx1 /dev/urandom | tr -d ' \n'; }

# end_process SIGNAL PIDFILE waits until the process has gone, or has removed the file.
end_process() {
	local pid
	pid=$(head -n 1 "$2" 2>/dev/null) && kill "-$1" "$pid" 2>/dev/null || return 0
	for _ in $(seq 100); do
		[ -e "$2" ] && kill -0 "$pid" 2>/dev/null || return 0
		sleep 0.1
	done
}
