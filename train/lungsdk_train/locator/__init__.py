"""What the `cxr-locator` recipe is made of."""
