"""Memory over the Model Context Protocol. `evoca.mcp.server` holds the public names."""
