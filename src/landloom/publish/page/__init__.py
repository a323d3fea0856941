"""The page on which to explore, correct and sample a map."""
