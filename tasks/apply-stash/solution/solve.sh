#!/bin/bash
set -euo pipefail

cd /app/repo
# A stash that an earlier attempt dropped is still a commit, until git prunes it.
stash() {
    git cat-file --batch-all-objects --batch-check | awk '$2 == "commit" { print $1 }' |
        xargs git log --no-walk --format=%H --grep="^On main: $1"
}
discount=$(stash discount) logging=$(stash "verbose logging")
[[ $discount && $logging ]]
git reset -q --hard
git stash apply -q "$discount"
[[ $(git stash list --format=%H) == *$logging* ]] || git stash store -m "On main: verbose logging" "$logging"
