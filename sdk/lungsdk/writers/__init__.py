"""Results as text, pictures, NIfTI and DICOM. Each gives bytes, and writes no file."""
