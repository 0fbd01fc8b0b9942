"""The parts that the published systems' recipes share. A recipe declares a `Design`, and `study` does the rest."""
