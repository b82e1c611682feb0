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
echo 'TOTAL = 100' >cart.py
echo 'LEVEL = "info"' >log.py
commit 10 "Add the cart"
on_day 11
echo 'DISCOUNT = {"spring": 12, "loyal": 7}' >>cart.py
git stash push -q -m "discount"
on_day 12
echo 'LEVEL = "trace"' >log.py
git stash push -q -m "verbose logging"
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
