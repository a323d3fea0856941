"""Land use from geotagged ground photos (Zhu & Newsam 2015)."""
