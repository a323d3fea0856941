"""Any other layer as evidence."""
