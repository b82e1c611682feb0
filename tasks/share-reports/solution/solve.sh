#!/bin/bash
set -euo pipefail

cd /app/reports
chown -R root:analyst .
chmod -R u=rwX,g=rwX,o= .
chmod 600 upload.key
# Without the sticky bit, whoever may write to the folder may replace the key.
chmod +t .
