"""Working memory: keep a window within its budget, and leave a note when a session closes."""
