"""Built-up area from high-resolution images: block features, several masks and a vote."""
