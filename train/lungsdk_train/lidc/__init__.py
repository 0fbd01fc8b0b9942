"""LIDC-IDRI as it is published, and the folders that the recipes learn from."""
