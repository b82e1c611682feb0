"""The home folder: an SQLite database, and the trajectories that it refers to."""

from replay.store.records import FailureRecord, TrialRecord
from replay.store.store import Store

__all__ = ["FailureRecord", "Store", "TrialRecord"]
