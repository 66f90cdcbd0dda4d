"""Projects, their members, tokens, plans and paired machines."""
