"""The kinds of memory. Each owns its record types, its tables and its SQL."""
