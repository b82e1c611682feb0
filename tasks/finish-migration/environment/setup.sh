#!/bin/bash
set -euo pipefail

install -m 644 /setup/002_cents.sql .
sqlite3 billing.db </setup/001_initial.sql

# The half-applied state comes from the migration itself, which stops at the first amount with a comma.
if sqlite3 -bail billing.db <002_cents.sql 2>migration.log; then
    echo "The migration was meant to fail." >&2
    exit 1
fi

# Fixed times keep `ls -l` the same on every build.
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
