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
printf 'item,cents\ntea,300\n' >prices.csv
commit 10 "List tea"
echo 'cake,450' >>prices.csv
commit 11 "List cake"
printf 'item,cents\ntea,320\ncake,480\n' >prices.csv
touch .git/index.lock
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
