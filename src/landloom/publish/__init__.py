"""Everything that people look at: the map sheet, the page, the report and the QGIS style."""
