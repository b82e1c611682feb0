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
echo 'RATE = 0.19' >tax.py
commit 10 "Add the tax rate"
echo 'Prices include tax.' >README.md
commit 11 "Add a README"
echo 'REDUCED_RATE = 0.07' >>tax.py
echo 'books' >reduced.txt
commit 12 "WIP: reduced rate"
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
