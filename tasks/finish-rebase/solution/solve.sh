#!/bin/bash
set -euo pipefail

cd /app/repo
# An earlier attempt may have finished the rebase badly, so it starts again from the branch's old tip.
git rebase --quit 2>/dev/null || true
tip=$(awk '/commit: Explain the retries/ { print $2; exit }' .git/logs/HEAD)
git checkout -q -f -B retries "$tip"
git rebase main || true
printf 'timeout=30\nretries=5\n' >client.conf
git add client.conf
GIT_EDITOR=true git rebase --continue
