#!/bin/bash
set -euo pipefail

find /app/data -type f -name '*.tmp' -delete
