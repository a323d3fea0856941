"""Blocks from streets, neighbours and statistics by region."""
