"""Pure text handling that the client and the server share."""
