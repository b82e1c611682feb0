#!/bin/bash
set -euo pipefail

mkdir logs
cd logs
for day in 01 02 03 04 05 06; do
    seq -f "2024-02-$day request %g ok" $((200 + 10#$day)) >"2024-02-$day.log"
done
echo "2024-02-07 request 1 ok" >current.log

# -n keeps the build's time out of the archives.
gzip -n 2024-02-01.log 2024-02-02.log
gzip -n --keep 2024-02-03.log
truncate -s 300 2024-02-03.log.gz

# Fixed times keep `ls -l` the same on every build.
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
