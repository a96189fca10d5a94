# Sourced by the other scripts, from the root of the checkout: makes .venv and installs into it.
# PYTHON chooses the interpreter of a new .venv. Messages go to standard error, which leaves the output to the command.

fail() {
    echo "$*" >&2
    exit 1
}

make_venv() {
    # .python-version names the newest Python that every library of the tests has a build for.
    python=${PYTHON:-python$(cat .python-version)}
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null ||
        fail "Sapwood needs Python 3.14 or later, which '$python' is not. Name one, as in: PYTHON=python3.14 $0"
    "$python" -m venv --clear "$1" >&2 ||
        fail "Could not make $1. On Debian and Ubuntu, install the package python3-venv."
}

# install_once NAME PIP_ARGUMENTS...: does nothing while the arguments, pyproject.toml and the checkout's place stay the same.
install_once() {
    stamp=.venv/installed-$1
    shift
    wanted="$PWD $* $(cksum <pyproject.toml)"
    if [ -x .venv/bin/python ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    echo "Installing into .venv: $*" >&2
    # Commands in a .venv that was moved or half made do not start.
    .venv/bin/pip --version >/dev/null 2>&1 || make_venv .venv
    pip_install 'pip>=25.1' # the first to read dependency groups
    pip_install "$@"
    printf '%s\n' "$wanted" >"$stamp"
}

pip_install() {
    .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@" >&2
}
