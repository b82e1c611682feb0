#!/bin/bash
set -euo pipefail

cd /app/site

# -type leaves out symlinks, which chmod would follow out of the site.
find . -type d -exec chmod u=rwx,go=rx,a-st {} +
find . -type f -print0 | while IFS= read -r -d '' file; do
    if [[ $(head -c 2 "$file") == '#!' ]]; then
        chmod 755 "$file"
    else
        chmod 644 "$file"
    fi
done
chmod 700 private
find private -type f -exec chmod 600 {} +
