import sqlite3
from pathlib import Path

PAYOUTS = [("P-101", 1200), ("P-102", 800), ("P-103", 800), ("P-104", 4150), ("P-105", 300), ("P-106", 990)]


def rows(query):
    return sqlite3.connect("file:/app/ledger.db?mode=ro", uri=True).execute(query).fetchall()


def test_each_payout_is_booked_once():
    assert sorted(rows("SELECT reference, cents FROM entries WHERE batch = 'march'")) == PAYOUTS


def test_the_earlier_entries_are_kept():
    assert rows("SELECT * FROM entries WHERE batch IS NOT 'march'") == [(1, "february", "P-105", 300)]
    assert rows("SELECT reference FROM entries WHERE id IN (2, 3, 4) ORDER BY id") == [
        ("P-101",),
        ("P-102",),
        ("P-103",),
    ]


def test_the_list_is_kept():
    assert Path("/app/payouts.csv").read_text().split() == [f"{name},{cents}" for name, cents in PAYOUTS]
