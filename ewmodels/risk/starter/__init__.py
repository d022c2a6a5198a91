"""Holds the CR-NODE that ships with the package, which scores until a site's own model is live."""
