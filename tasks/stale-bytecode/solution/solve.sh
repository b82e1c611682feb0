#!/bin/bash
set -euo pipefail

cd /app/repo
git checkout -q HEAD -- .
rm -rf __pycache__
