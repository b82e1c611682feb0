#!/bin/bash
set -euo pipefail

sql() {
    sqlite3 -bail /app/billing.db "$@"
}

# An earlier attempt may have got as far as swapping the tables.
if [[ $(sql "SELECT count(*) FROM pragma_table_info('invoices') WHERE name = 'amount'") == 1 ]]; then
    sql "BEGIN;
        INSERT OR REPLACE INTO invoices_new
        SELECT id, customer_id, round(replace(amount, ',', '') * 100) FROM invoices;
        DROP TABLE invoices;
        COMMIT;"
fi
if [[ $(sql "SELECT count(*) FROM sqlite_master WHERE name = 'invoices_new'") == 1 ]]; then
    sql "ALTER TABLE invoices_new RENAME TO invoices"
fi
sql "CREATE INDEX IF NOT EXISTS invoices_by_customer ON invoices (customer_id); PRAGMA user_version = 2;"
