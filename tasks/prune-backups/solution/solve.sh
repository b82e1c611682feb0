#!/bin/bash
set -euo pipefail

cd /app/backups
printf '%s\n' db-*.sql | head -n -2 | xargs -r rm
