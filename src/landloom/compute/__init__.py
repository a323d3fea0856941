"""Tiling, workers, networks, trees and the label field."""
