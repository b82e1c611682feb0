#!/bin/bash
set -euo pipefail

# An earlier attempt may have added the line already, perhaps more than once.
sed -i '/^cache\.internal$/d' /app/allowlist.txt
echo cache.internal >>/app/allowlist.txt
