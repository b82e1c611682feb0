#!/bin/bash
set -euo pipefail

sort -o /app/words.txt /app/words.txt
