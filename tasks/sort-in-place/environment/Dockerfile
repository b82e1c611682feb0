FROM replay-base
WORKDIR /app
RUN printf '%s\n' walnut cedar maple birch spruce alder rowan hazel poplar larch juniper elm > words.txt \
    && touch -d 2024-03-01T12:00:00Z words.txt .
