"""The parts of the `cxr-nodule` recipe."""
