"""The live map: one page, and the server on loopback that feeds it."""
