"""The image and text encoder, and its caches."""
