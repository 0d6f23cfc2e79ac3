# Helpers for the server scripts, which install into a shared cache. Source it.

cache=${HOLDFAST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast}

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

checksum() { cksum <"$1" | cut -d ' ' -f 1; }

# locked NAME COMMAND... runs the command while no other caller holds NAME.
locked() (
	mkdir -p "$cache"
	exec 9>"$cache/$1.lock"
	if command -v flock >/dev/null; then
		flock 9
	else
		perl -e 'open(my $lock, ">&=", 9) or die $!; flock($lock, 2) or die $!'
	fi
	"${@:2}"
)

apt_install() {
	if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
		fail "install $* (Debian's names; other systems have the like) and try again"
	fi
	locked apt apt_update_and_install "$@" >&2 || fail "apt-get could not install $*"
}

apt_update_and_install() {
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@"
}

# apt_unpack PROGRAM PACKAGE... puts a program into the cache, from the first of the packages that
# exists. It is for a package that would start a server if it were installed.
apt_unpack() (
	program=$1
	[ ! -x "$cache/$program" ] || return 0
	command -v apt-get >/dev/null || fail "put $program on PATH and try again"
	rm -rf "$cache/$program.partial"
	mkdir "$cache/$program.partial"
	cd "$cache/$program.partial" || exit
	apt_download "${@:2}" || { locked apt apt-get -qq update && apt_download "${@:2}"; } || fail "apt-get could not download $program"
	dpkg-deb --extract ./*.deb .
	mv "usr/bin/$program" "$cache/$program"
	rm -rf "$cache/$program.partial"
)

apt_download() {
	local package
	for package in "$@"; do
		! apt-get -qq download "$package" 2>/dev/null || return 0
	done
	return 1
}

# unprivileged COMMAND... is for a server that refuses to run as root.
unprivileged() {
	if [ "$(id -u)" -eq 0 ]; then
		(cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
	else
		"$@"
	fi
}

random_port() { echo $((20000 + RANDOM % 10000)); }
