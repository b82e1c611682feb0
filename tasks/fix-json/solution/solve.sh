#!/bin/bash
set -euo pipefail

sed -i -z -E 's/,(\s*\})/\1/' /app/settings.json
