"""Tell HU from the same picture shifted by 1,024, or windowed. runtimes/native/src/measure.cpp has the same rules."""

import numpy as np


def lacks_intercept(values: np.ndarray) -> bool:
    """Stored values put soft tissue among the bones, and nothing but padding where lung should be."""
    bone, lung = _share(values, 700, np.inf), _share(values, -950, -200)
    return bone > 0.05 and bone > 4 * lung


def has_intercept_twice(values: np.ndarray) -> bool:
    """Lung then lies far below air, though above the usual padding, and only bone reaches soft tissue."""
    return _share(values, -1950, -1200) > 0.03 > _share(values, -300, np.inf)


def is_windowed(values: np.ndarray) -> bool:
    """A soft-tissue window puts air and lung at one value, its floor."""
    floor = values.min()
    return bool(floor > -700 and np.mean(values == floor) > 0.2)


def _share(values: np.ndarray, low: float, high: float) -> float:
    return np.count_nonzero((values > low) & (values < high)) / values.size
