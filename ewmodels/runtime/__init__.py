"""Java, JARs and the Spark session."""
