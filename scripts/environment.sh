# shellcheck shell=sh
# The virtual environment of the scripts. From the root of the checkout:
#
#     . scripts/environment.sh
#     prepare_environment [EXTRA...]
#
# makes .venv, installs oddlink there with those extras, and puts .venv/bin first on PATH. It installs again only when
# the requirements change, the checkout moves or a copy has taken its place. PYTHON names the interpreter that
# makes .venv.

prepare_environment() {
    _requirements=$({ pwd -P && cat pyproject.toml constraints.txt; } | cksum)
    for _extra in "" "$@"; do
        if ! _runs_the_checkout || [ "$(cat ".venv/installed-$_extra" 2>/dev/null)" != "$_requirements" ]; then
            _install "$@" || return
            break
        fi
    done
    VIRTUAL_ENV=$PWD/.venv
    PATH=$VIRTUAL_ENV/bin:$PATH
    export VIRTUAL_ENV PATH
}

# After a plain `pip install .` in .venv it holds a copy, which no later change reaches.
_runs_the_checkout() {
    .venv/bin/python -I -c 'import oddlink, sys; sys.exit(oddlink.__file__.startswith(sys.prefix))' 2>/dev/null
}

_install() {
    .venv/bin/python -m pip --version >/dev/null 2>&1 || _make_venv || return
    _extras=$(IFS=, && echo "$*")
    echo "Installing oddlink in .venv. The first time, this takes a few minutes." >&2
    .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".${_extras:+[$_extras]}" >&2 || return
    for _extra in "" "$@"; do
        echo "$_requirements" >".venv/installed-$_extra"
    done
}

_make_venv() {
    for _python in ${PYTHON:+"$PYTHON"} python3 python python3.13 python3.12 python3.11; do
        if "$_python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            rm -f .venv/installed-*
            "$_python" -m venv .venv >&2
            return
        fi
        [ -z "${PYTHON:-}" ] || break
    done
    echo "oddlink needs Python 3.11 or later${PYTHON:+, which $PYTHON is not}. Set PYTHON to one." >&2
    return 2
}
