"""Recording failed commands and their fixes, and finding them again before a similar command."""
