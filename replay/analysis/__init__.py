"""Rankings and the gate: rows in, numbers out."""
