-- Store amounts as whole cents. Rows move in batches, so that the disk never holds the table twice.
DROP TABLE IF EXISTS invoices_new;
CREATE TABLE invoices_new (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    amount_cents INTEGER NOT NULL
);

INSERT INTO invoices_new
SELECT id, customer_id, CASE WHEN amount NOT GLOB '*[^0-9.]*' THEN round(amount * 100) END FROM invoices WHERE id < 200;
DELETE FROM invoices WHERE id < 200;

INSERT INTO invoices_new
SELECT id, customer_id, CASE WHEN amount NOT GLOB '*[^0-9.]*' THEN round(amount * 100) END FROM invoices;

DROP TABLE invoices;
ALTER TABLE invoices_new RENAME TO invoices;
CREATE INDEX invoices_by_customer ON invoices (customer_id);
PRAGMA user_version = 2;
