"""Films, volumes and outlines, and resampling them. Training uses the same code."""
