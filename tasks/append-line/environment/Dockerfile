FROM replay-base
WORKDIR /app
RUN printf '%s.internal\n' api billing db-primary db-replica metrics > allowlist.txt \
    && touch -d 2024-03-01T12:00:00Z allowlist.txt .
