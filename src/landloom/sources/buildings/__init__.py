"""Building use from footprints (Huang, Kieler & Sester 2013)."""
