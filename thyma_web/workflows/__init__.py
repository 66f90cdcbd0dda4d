"""Business logic that spans several apps."""
