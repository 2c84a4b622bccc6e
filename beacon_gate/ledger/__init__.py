"""Hash chains, and the keys that seal them."""
