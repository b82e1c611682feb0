#!/bin/bash
# Puts the pinned tests back, and runs the check. Its exit code decides the reward.
cd -- @ROOT@ || { echo 0 >/logs/verifier/reward.txt; exit; }
# An agent can switch a pinned test off with one of these, without touching it.
rm -f -- @HOOKS@
if [[ -d /tests/pinned ]]; then
    while IFS= read -r -d '' file; do
        rm -rf -- "$file"
        mkdir -p -- "${file%/*}"
        cp -- "/tests/pinned/$file" "$file"
    done < <(cd /tests/pinned && find . -type f -print0)
fi
export PYTEST_ADDOPTS="-rA ${PYTEST_ADDOPTS-}"
if (cd -- @WORKDIR@ && eval @CHECK@); then reward=1; else reward=0; fi
echo "$reward" >/logs/verifier/reward.txt
