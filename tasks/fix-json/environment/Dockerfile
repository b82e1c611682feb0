FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
cat >settings.json <<'JSON'
{
  "region": "north-2",
  "replicas": 6,
  "tenants": ["orchard", "harbour"],
}
JSON
echo '{"region": "local", "replicas": 1, "tenants": []}' >settings.example.json
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
