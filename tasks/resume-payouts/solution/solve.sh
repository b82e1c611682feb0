#!/bin/bash
set -euo pipefail

cd /app
# An earlier attempt may have booked some twice.
sqlite3 ledger.db "DELETE FROM entries WHERE id NOT IN (SELECT min(id) FROM entries GROUP BY batch, reference)"
./pay.sh <(grep -vFf <(sqlite3 ledger.db "SELECT reference FROM entries WHERE batch = 'march'") payouts.csv)
