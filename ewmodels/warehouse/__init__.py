"""Table declarations, and the Iceberg warehouse that holds them."""
