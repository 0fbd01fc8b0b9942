"""A clinic's folder of cases: filled by a batch or by the DICOM node, and shown as a worklist."""
