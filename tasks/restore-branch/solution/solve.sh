#!/bin/bash
set -euo pipefail

cd /app/repo

# Each reflog line starts with the commit that HEAD left. The first departure from the branch came before its deletion.
tip=$(awk '/checkout: moving from csv-export to main/ { print $1; exit }' .git/logs/HEAD)
main=$(awk '/commit: Add a README/ { print $2; exit }' .git/logs/HEAD)

# An earlier attempt may have switched branches or moved main. Unlike a reset --hard, this keeps uncommitted edits.
git checkout -q -B main "$main"
git branch -f csv-export "$tip"
