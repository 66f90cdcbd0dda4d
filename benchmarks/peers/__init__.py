"""Compares Thyma with other memory stores, on the same data and embedding model."""
