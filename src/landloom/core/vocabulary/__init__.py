"""What land uses there are, how they nest, and the tags and words that name them."""
