#!/usr/bin/env bash
# Installs what building the base image takes where no registry answers. Needs .venv and an engine.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/host.sh

[[ $(.venv/bin/python scripts/probe_engine.py) != ready ]] || exit 0

missing=()
# debootstrap runs only as root.
have mmdebstrap || { ((EUID == 0)) && have debootstrap; } || missing+=(mmdebstrap)
# Ubuntu does not ship the keys that sign Debian's archive.
[[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || missing+=(debian-archive-keyring)
((${#missing[@]} > 0)) || exit 0

if is_debian_like && confirm "install ${missing[*]} with apt-get, for building the base image without a registry"; then
    apt_update
    apt_install "${missing[@]}" && exit
fi
# Not an error: most machines can pull Debian's image, and the build fails with its own message if this one cannot.
echo "The base image will need a registry. To build it without one, install: ${missing[*]}" >&2
