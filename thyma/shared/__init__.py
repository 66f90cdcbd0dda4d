"""The client code that the server may import too."""
