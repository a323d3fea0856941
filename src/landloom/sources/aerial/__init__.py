"""Land use from aerial images."""
