"""The kinds of finding that need no judge. Each module has `detect(case)`."""
