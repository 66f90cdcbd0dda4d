"""The operations that change memories. Each goes through `memories.journal`."""
