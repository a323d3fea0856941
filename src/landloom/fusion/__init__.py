"""One answer for each region from all the evidence."""
