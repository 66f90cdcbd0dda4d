"""The MCP server on stdio. Its tools are in `thyma.shared.mcp`."""
