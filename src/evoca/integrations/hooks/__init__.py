"""What the hooks of all coding agents share. Nothing here knows one agent's events or formats."""
