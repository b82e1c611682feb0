FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
mkdir backups
for day in 03 10 17 24; do echo "rows as of $day February" >"backups/db-2024-02-$day.sql"; done
echo 'Restore with: sqlite3 shop.db < FILE' >backups/README
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
touch -d 2024-03-02T12:00:00Z backups/db-2024-02-03.sql
SETUP
