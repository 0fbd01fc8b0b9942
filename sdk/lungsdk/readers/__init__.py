"""From what a user gives to a film, a slice or a volume."""
