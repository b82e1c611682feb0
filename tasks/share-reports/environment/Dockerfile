FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
useradd analyst
useradd guest
mkdir -p reports/2024
echo 'north,410' >reports/2024/january.csv
echo 'north,388' >reports/2024/february.csv
echo 'stand-in for the upload key' >reports/upload.key
chmod -R go= reports
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
