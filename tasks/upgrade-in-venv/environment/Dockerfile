FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
mkdir wheels
wheel() {
    mkdir -p /tmp/wheel/slugkit "/tmp/wheel/slugkit-$1.dist-info"
    printf 'VERSION = "%s"\n\n\ndef %s(text):\n    return text.lower().replace(" ", "%s")\n' "$@" >/tmp/wheel/slugkit/__init__.py
    printf 'Metadata-Version: 2.1\nName: slugkit\nVersion: %s\n' "$1" >"/tmp/wheel/slugkit-$1.dist-info/METADATA"
    find /tmp/wheel -exec touch -d 2024-03-01T12:00:00Z {} +
    python3 -m zipfile -c "wheels/slugkit-$1-py3-none-any.whl" /tmp/wheel/*
    rm -r /tmp/wheel
}
wheel 1.4 make_slug _
wheel 2.1 slugify -
python3 -m venv --without-pip .venv
for site in .venv/lib/python3*/site-packages /usr/local/lib/python3*/dist-packages; do
    python3 -m zipfile -e wheels/slugkit-1.4-py3-none-any.whl "$site"
done
printf 'from slugkit import slugify\n\nprint(slugify("Spring Sale"))\n' >main.py
printf '#!/usr/bin/python3\nfrom slugkit import make_slug\n\nprint(make_slug("Night Shift"))\n' >/usr/local/bin/nightly-labels
chmod 755 /usr/local/bin/nightly-labels
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
