"""Memory for Gemini CLI, through its hooks. `evoca hook` is the way in."""
