import sqlite3
from contextlib import closing
from pathlib import Path

INVOICES = [
    (101, 1, 12000),
    (102, 2, 7550),
    (103, 1, 820),
    (104, 3, 31045),
    (201, 2, 1999),
    (202, 3, 125000),
    (203, 1, 57),
    (204, 2, 1200435),
]


def query(sql):
    path = Path("/app/billing.db")
    assert path.is_file(), f"{path} is gone"
    with closing(sqlite3.connect(path, timeout=2)) as database:
        return database.execute(sql).fetchall()


def test_every_invoice_has_its_amount_in_cents():
    assert query("SELECT id, customer_id, amount_cents FROM invoices ORDER BY id") == INVOICES


def test_invoices_has_the_new_schema():
    assert query("SELECT name, upper(type), pk OR \"notnull\" FROM pragma_table_info('invoices')") == [
        ("id", "INTEGER", 1),
        ("customer_id", "INTEGER", 1),
        ("amount_cents", "INTEGER", 1),
    ]
    assert query('SELECT "from", "table" FROM pragma_foreign_key_list(\'invoices\')') == [("customer_id", "customers")]


def test_working_table_is_gone():
    assert query("SELECT name FROM sqlite_master WHERE name = 'invoices_new'") == []


def test_index_exists():
    assert query("SELECT tbl_name FROM sqlite_master WHERE name = 'invoices_by_customer'") == [("invoices",)]
    assert query("SELECT name FROM pragma_index_info('invoices_by_customer')") == [("customer_id",)]


def test_version_is_recorded():
    assert query("PRAGMA user_version") == [(2,)]


def test_customers_are_kept():
    assert query("SELECT id, name FROM customers ORDER BY id") == [(1, "Bakery"), (2, "Garage"), (3, "Library")]
