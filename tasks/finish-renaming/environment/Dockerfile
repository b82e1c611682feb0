FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
mkdir -p inbox/monday inbox/tuesday archive
echo 'lease, page 1' >archive/scan-001.txt
echo 'lease, page 2' >archive/scan-002.txt
echo 'lease, page 2' >inbox/monday/scan-002.txt
echo 'lease, page 3' >inbox/monday/scan-003.txt
echo 'insurance, page 1' >inbox/tuesday/scan-001.txt
echo 'insurance, page 2' >'inbox/tuesday/scan 004.txt'
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
