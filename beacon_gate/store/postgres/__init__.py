"""The store for several machines."""
