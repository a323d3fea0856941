"""`landloom review`: the map's page, served on this computer, saving labels and learning from them."""
