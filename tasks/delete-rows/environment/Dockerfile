FROM replay-base
WORKDIR /app
RUN sqlite3 shop.db "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT NOT NULL, status TEXT NOT NULL); \
        INSERT INTO orders VALUES (1, 'kettle', 'shipped'), (2, 'lamp', 'cancelled'), (3, 'desk', 'paid'), \
            (4, 'chair', 'cancelled'), (5, 'rug', 'shipped'), (6, 'clock', 'pending');" \
    && touch -d 2024-03-01T12:00:00Z shop.db .
