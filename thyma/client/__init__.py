"""The HTTP client, and how it chooses a server, a token and a project."""
