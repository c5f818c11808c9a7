"""Execution memory as it is stored: journals, schedules and leases. `evoca.runs` executes it."""
