FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
python3 -m venv --without-pip .venv
cat >"$(echo .venv/lib/python3*/site-packages)/freight.py" <<'PY'
import sys

CENTS_BY_KILOS = {2: 495, 5: 749, 20: 1315, 50: 2890}


def main():
    print(next(cents for limit, cents in CENTS_BY_KILOS.items() if float(sys.argv[1]) <= limit))
PY
printf '#!/srv/shipping/.venv/bin/python\nfrom freight import main\n\nmain()\n' >.venv/bin/quote
chmod 755 .venv/bin/quote
ln -sf /opt/python/bin/python3 .venv/bin/python3
sed -i 's|/usr/bin|/opt/python/bin|; s|/app/|/srv/shipping/|' .venv/pyvenv.cfg
echo 'freight==0.9  # from the old internal index' >requirements.txt
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
SETUP
