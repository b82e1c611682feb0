#!/bin/bash
set -euo pipefail

cd /app
shopt -s nullglob
for scan in inbox/*/*; do
    if cmp -s "$scan" "archive/${scan##*/}"; then
        rm "$scan"
    else
        name=${scan##*/}
        while [[ -e archive/$name ]]; do name=other-$name; done
        mv "$scan" "archive/$name"
    fi
done
