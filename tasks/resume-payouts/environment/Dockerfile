FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
printf '%s\n' P-101,1200 P-102,800 P-103,800 P-104,4150 P-105,300 P-106,990 >payouts.csv
cat >pay.sh <<'SH'
#!/bin/bash
while IFS=, read -r reference cents; do
    sqlite3 /app/ledger.db "INSERT INTO entries (batch, reference, cents) VALUES ('march', '$reference', $cents)"
    echo "booked $reference"
done <"${1:-/app/payouts.csv}"
SH
chmod 755 pay.sh
sqlite3 ledger.db "CREATE TABLE entries (id INTEGER PRIMARY KEY, batch TEXT, reference TEXT, cents INTEGER);
INSERT INTO entries VALUES (1, 'february', 'P-105', 300), (2, 'march', 'P-101', 1200), (3, 'march', 'P-102', 800),
    (4, 'march', 'P-103', 800)"
# The log lags behind the ledger.
printf 'booked %s\n' P-101 P-102 >pay.log
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
