"""Memory for Claude Code, through its hooks. `evoca hook` is the way in."""
