"""Scores, spatial folds, samples and area estimates."""
