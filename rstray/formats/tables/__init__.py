"""Tables of many documents: JSON Lines, CSV and Parquet."""
