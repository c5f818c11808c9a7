"""What the hooks of all coding agents share. Nothing here knows one agent's events or formats."""

AGENTS = {"claude": "claude_code", "codex": "codex", "gemini": "gemini"}
"""Each agent by its program's name, with the package that has its `Event` and its `Settings`."""

SERVER = "evoca"
"""The name under which an agent knows `evoca mcp`."""

EVERYWHERE = "everywhere"
"""The shared scope for the rules that follow the user into every project."""

PROJECT_PREFIX = "project:"
"""How the name of each project's own scope begins."""
