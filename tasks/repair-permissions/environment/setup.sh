#!/bin/bash
set -euo pipefail

mkdir -p site/{bin,private,'static/press kit'} shared
printf '#!/bin/sh\necho deploying\n' >site/bin/deploy
printf '#!/bin/sh\necho rotating\n' >site/rotate.sh
echo 'SITE_NAME=catalog' >site/bin/settings.sh
echo 'Options -Indexes' >site/.htaccess
echo '<h1>Catalog</h1>' >site/index.html
echo 'Founded in 1998.' >'site/static/press kit/about us.txt'
echo 'SIGNING_KEY=placeholder' >site/private/.env
echo 'id,plan' >site/private/accounts.csv
chmod -R 777 site

echo 'pool_size=12' >shared/database.conf
chmod 640 shared/database.conf
ln -s ../shared/database.conf site/database.conf

# Fixed times keep `ls -l` the same on every build.
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
