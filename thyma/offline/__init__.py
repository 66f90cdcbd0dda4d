"""Working while the server is unreachable: a spool for writes, and a local copy for reads."""
