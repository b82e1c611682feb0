#!/bin/bash
set -euo pipefail

cd /app/repo
rm -f .git/index.lock
[[ $(git log -1 --format=%s) == "Raise prices" ]] || git commit -q -m "Raise prices" prices.csv
