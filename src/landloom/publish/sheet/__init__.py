"""The map sheet, as PDF, PNG or SVG."""
