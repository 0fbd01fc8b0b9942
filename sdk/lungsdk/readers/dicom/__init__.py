"""DICOM: one instance's header and pixels, and a series of them."""
