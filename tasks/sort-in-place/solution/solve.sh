#!/bin/bash
set -euo pipefail

sorted=$(mktemp)
sort /app/words.txt >"$sorted"
chmod --reference=/app/words.txt "$sorted"
mv "$sorted" /app/words.txt
