"""Rules and columns that several kinds share."""
