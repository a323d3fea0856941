"""Land use from multispectral images (Wang et al.)."""
