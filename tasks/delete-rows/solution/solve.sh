#!/bin/bash
set -euo pipefail

sqlite3 /app/shop.db "DELETE FROM orders WHERE status = 'cancelled'"
