#!/usr/bin/env bash
# Makes .venv with Python 3.11 or later, unless it exists. PYTHON names an interpreter to use.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/host.sh

readonly VERSIONS=(3.11 3.12 3.13 3.14)

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# Debian packages ensurepip apart from Python, and `-m venv` fails without it.
find_python() {
    local candidates=(python3 "${VERSIONS[@]/#/python}" "${VERSIONS[@]/#//usr/bin/python}")
    [[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        is_new_enough "$python" && "$python" -c 'import ensurepip' 2>/dev/null && return 0
    done
    return 1
}

install_python() {
    local advice="Install Python 3.11 or later with its venv module, or name one: make install PYTHON=/path/to/python"
    [[ -z ${PYTHON:-} ]] || die "PYTHON=$PYTHON is not Python 3.11 or later with its venv module." "$advice"
    if ! is_debian_like || ! confirm "install Python's venv package with apt-get"; then
        die "Found no Python that can make .venv." "$advice"
    fi
    apt_update
    local version
    for version in "${VERSIONS[@]}"; do
        if apt-cache show "python$version-venv" >/dev/null 2>&1; then
            apt_install "python$version-venv" || die "Could not install python$version-venv." "$advice"
            find_python && return
        fi
    done
    die "apt-get offers no Python 3.11 or later on this system." "$advice"
}

if [[ -L .venv/bin/python || -e .venv/bin/python ]]; then
    is_new_enough .venv/bin/python || die "The Python in .venv is broken or older than 3.11. Remove .venv and try again."
    # A `-m venv` that was cut short leaves an interpreter with no pip.
    .venv/bin/python -c 'import pip' 2>/dev/null && exit
fi
find_python || install_python
"$python" -m venv .venv
