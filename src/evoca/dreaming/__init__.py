"""Dreaming: read the turns that are new, and propose what is worth keeping from them."""
