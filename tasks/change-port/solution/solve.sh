#!/bin/bash
set -euo pipefail

sed -i 's/^port=.*/port=9090/' /app/server.conf
