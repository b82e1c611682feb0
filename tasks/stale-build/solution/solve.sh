#!/bin/bash
set -euo pipefail

cd /app
rm -f build/*.part build/menu.txt
make
