#!/bin/bash
set -euo pipefail

git config --system user.name "Build Bot"
git config --system user.email build-bot@example.invalid
git init -q -b main repo
cd repo

# Fixed dates give the same hashes and the same reflog on every build.
on_day() {
    export GIT_AUTHOR_DATE=2024-02-$1T12:00:00Z GIT_COMMITTER_DATE=2024-02-$1T12:00:00Z
}
commit() {
    git add .
    git commit -q "$@"
}

on_day 10
printf 'def total(rows):\n    return sum(row["amount"] for row in rows)\n' >report.py
commit -m "Add the sales report"

on_day 11
git checkout -q -b csv-export
printf 'def export(rows):\n    return [",".join(map(str, row.values())) for row in rows]\n' >export.py
commit -m "Export rows as CSV"

on_day 12
printf '\n\ndef header(rows):\n    return ";".join(rows[0])\n' >>export.py
commit -m "Add a header row"

# The amend leaves two lost commits with one subject, and only the later is the branch's tip.
on_day 13
sed -i 's/";"/","/' export.py
commit --amend --no-edit

on_day 14
git checkout -q main
echo "Monthly sales reports." >README.md
commit -m "Add a README"
git branch -q -D csv-export

printf '\n\ndef average(rows):\n    return total(rows) / len(rows)\n' >>report.py
echo "Refunds are counted twice in March." >TODO.txt

# The index caches inode numbers and change times, which differ between builds. A fresh one has neither.
rm .git/index
git read-tree HEAD

# Fixed times keep `ls -l` the same on every build.
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
