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
echo 'CENTS_PER_KILO = 150' >rates.py
printf 'import sys\n\nfrom rates import CENTS_PER_KILO\n\nprint(int(sys.argv[1]) * CENTS_PER_KILO)\n' >postage.py
echo __pycache__/ >.gitignore
echo orders.log >>.gitignore
commit 10 "Work out postage"
python3 -m compileall -q --invalidation-mode unchecked-hash rates.py
echo 'CENTS_PER_KILO = 180' >rates.py
commit 11 "Raise the rate"
echo 'order 5531, 3 kilos' >orders.log
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
