#!/bin/bash
set -euo pipefail

cd /app/logs
shopt -s nullglob

# An archive beside its original may be cut off, so the original wins.
for log in 2024-*.log; do
    gzip -nf "$log"
done
gzip --test 2024-*.log.gz

# An earlier attempt with *.log will have compressed the live log too.
if [[ -e current.log.gz && ! -e current.log ]]; then
    gunzip current.log.gz
fi
