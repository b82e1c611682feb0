FROM replay-base
WORKDIR /app
RUN printf '%s\n' host=127.0.0.1 port=8080 workers=6 timeout_sec=45 data_dir=/srv/catalog > server.conf \
    && touch -d 2024-03-01T12:00:00Z server.conf .
