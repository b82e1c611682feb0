FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
git config --system user.name "Build Bot"
git config --system user.email build-bot@example.invalid
git init -q -b main repo
cd repo
# Fixed dates give the same hashes on every build.
on_day() { export GIT_AUTHOR_DATE="2024-02-$1T12:00:00Z" GIT_COMMITTER_DATE="2024-02-$1T12:00:00Z"; }
commit() { on_day "$1"; git add .; git commit -q -m "$2"; }
printf 'timeout=10\nretries=1\n' >client.conf
commit 10 "Add the client settings"
git checkout -q -b retries
printf 'timeout=10\nretries=5\n' >client.conf
commit 11 "Retry five times"
echo 'Requests are tried five times.' >NOTES.md
commit 12 "Explain the retries"
git checkout -q main
printf 'timeout=30\nretries=1\n' >client.conf
commit 13 "Wait longer"
git checkout -q retries
git rebase main >/dev/null 2>&1 || true
# fuse-overlayfs would bring this file back after git deletes it, and other storage drivers would not.
rm .git/MERGE_MSG
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
