"""The MCP tools. They call the HTTP API, so its access and plan rules apply to them."""
