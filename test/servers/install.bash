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
