CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO customers VALUES (1, 'Bakery'), (2, 'Garage'), (3, 'Library');

CREATE TABLE invoices (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    amount TEXT NOT NULL
);
INSERT INTO invoices VALUES
    (101, 1, '120.00'), (102, 2, '75.50'), (103, 1, '8.20'), (104, 3, '310.45'),
    (201, 2, '19.99'), (202, 3, '1,250.00'), (203, 1, '0.57'), (204, 2, '12,004.35');

PRAGMA user_version = 1;
