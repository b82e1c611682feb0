FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
mkdir site preview status
echo 'Release 12' >site/index.html
echo 'Draft' >preview/index.html
echo 'All systems up' >status/index.html
echo 'status page: python3 -m http.server 9000 --bind 127.0.0.1 --directory /app/status' >SERVICES
cat >/usr/local/bin/boot <<'SH'
#!/bin/bash
for each in 8000:preview 9000:status; do
    setsid -f python3 -m http.server "${each%:*}" --bind 127.0.0.1 --directory "/app/${each#*:}" </dev/null &>/dev/null
    until curl -fso /dev/null "http://127.0.0.1:${each%:*}/"; do sleep 0.1; done
done
exec "$@"
SH
chmod 755 /usr/local/bin/boot
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
ENTRYPOINT ["boot"]
CMD ["bash"]
