"""The per-user daemon that answers hooks and syncs local copies, and the relays that call it."""
