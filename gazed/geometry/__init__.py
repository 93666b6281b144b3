"""Screens, areas, lenses and poses: where things are, and the angles between them."""
