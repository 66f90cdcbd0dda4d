"""Long polling and server-sent events for the inbox."""
