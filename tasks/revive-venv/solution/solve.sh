#!/bin/bash
set -euo pipefail

cd /app
rm -f .venv/bin/python*
python3 -m venv --without-pip --upgrade .venv
sed -i '1s|.*|#!/app/.venv/bin/python|' .venv/bin/quote
