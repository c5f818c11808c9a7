"""The `evoca` command: thin adapters over the public API."""
