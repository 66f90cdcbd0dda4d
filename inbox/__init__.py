"""Messages and requests between people and agents."""
