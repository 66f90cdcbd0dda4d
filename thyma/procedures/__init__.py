"""Recording, approving and running procedures on this machine."""
