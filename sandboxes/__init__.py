"""Images, containers, terminals and file changes on a Docker engine.

This package knows nothing of tasks, models or the database.
"""
