#!/bin/bash
set -euo pipefail

cd /app/repo
# An earlier attempt may have dropped the commit, or gone too far back.
last=$(awk '/commit: WIP: reduced rate/ { print $2; exit }' .git/logs/HEAD)
git reset -q --hard "$last"
git reset -q --soft HEAD~1
