"""The parts of the `ct-nodule` recipe."""
