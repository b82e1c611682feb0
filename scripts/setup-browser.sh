#!/usr/bin/env bash
# Installs the Chromium that the report's tests drive. Needs .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/host.sh

have chromium && exit
# Ubuntu's package is a snap, which cannot read the tests' temporary files.
if grep -qsx 'ID=debian' /etc/os-release && confirm "install chromium with apt-get, for the report's tests"; then
    apt_update
    apt_install --no-install-recommends chromium fonts-dejavu-core && exit
elif is_debian_like && confirm "let Playwright install its Chromium and that one's libraries, for the report's tests"; then
    .venv/bin/playwright install --with-deps --only-shell chromium && exit
fi
echo "The report's tests need Chromium. Install it, or run: .venv/bin/playwright install chromium" >&2
