"""Measure a model on labelled data, from files, through the same path as `lungsdk infer`."""
