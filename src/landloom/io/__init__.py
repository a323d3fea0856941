"""Every read and write."""
