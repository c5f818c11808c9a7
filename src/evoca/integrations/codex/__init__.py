"""Memory for Codex CLI, through its hooks. `evoca hook` is the way in."""
