"""What every other package stands on: errors, limits, results, identities and safe writes."""
