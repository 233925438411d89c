"""The forward process and its densities. Nothing here knows about networks."""
