FROM replay-base
WORKDIR /app
RUN mkdir data \
    && for name in export.tmp report.csv.tmp upload-17.tmp; do echo partial > "data/$name"; done \
    && printf 'quarter,revenue\nQ1,48210\nQ2,51975\n' > data/report.csv \
    && echo 'Renew the certificate before 14 June.' > data/notes.txt \
    && echo 'Invoice {number} is due on {date}.' > data/invoice.tmpl \
    && touch -d 2024-03-01T12:00:00Z data/* data .
