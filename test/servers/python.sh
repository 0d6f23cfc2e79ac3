#!/usr/bin/env bash
# Provides a Python with the packages in python-requirements.txt. It is cached,
# and there is no process to stop.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=test/servers/install.bash
. "$here/install.bash"

requirements=$here/python-requirements.txt
venv=$cache/python-$(checksum "$requirements")

ready() { [ -f "$venv/complete" ] && [ -x "$venv/bin/python" ]; }

install() {
	! ready || return 0
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
	echo "python.sh: installing packages into $venv"
	python3 -m venv --clear "$venv"
	"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --requirement "$requirements"
	touch "$venv/complete"
}

case ${1:-} in
start)
	ready || locked python install >&2
	echo "HOLDFAST_TEST_PYTHON=$venv/bin/python"
	;;
stop) ;;
*) fail "usage: python.sh start|stop DIR" ;;
esac
