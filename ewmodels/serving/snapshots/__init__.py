"""Takes, verifies and exports term snapshots."""
