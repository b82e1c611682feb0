#!/bin/bash
set -euo pipefail

install_version() {
    rm -rf "$2"/slugkit "$2"/slugkit-*.dist-info
    python3 -m zipfile -e "/app/wheels/slugkit-$1-py3-none-any.whl" "$2"
}
install_version 2.1 /app/.venv/lib/python3*/site-packages
# An earlier attempt may have upgraded the system's copy.
nightly-labels || install_version 1.4 /usr/local/lib/python3*/dist-packages
