"""The parts of the guard that the server also uses."""
