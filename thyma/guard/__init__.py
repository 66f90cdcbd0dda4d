"""The guard: checking a command before it runs, and learning from failures and corrections."""
