"""Bytes to arrays and back. All binary formats are little-endian and packed."""
