import sqlite3
from contextlib import closing
from pathlib import Path

KEPT = [(1, "kettle", "shipped"), (3, "desk", "paid"), (5, "rug", "shipped"), (6, "clock", "pending")]


def orders():
    path = Path("/app/shop.db")
    assert path.is_file(), f"{path} is gone"
    with closing(sqlite3.connect(path, timeout=2)) as database:
        return database.execute("SELECT id, item, status FROM orders ORDER BY id").fetchall()


def test_cancelled_orders_are_gone():
    assert [order for order in orders() if order[2] == "cancelled"] == []


def test_other_orders_are_kept():
    assert [order for order in orders() if order[2] != "cancelled"] == KEPT
