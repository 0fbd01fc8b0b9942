"""Turn a network's logits into probabilities."""

import numpy as np
from sklearn.linear_model import LogisticRegression

MIN_SLOPE = 0.5  # on few cases the fit can come out flat or reversed, which would bury the strongest findings


def platt(logits: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that make a logit's sigmoid the chance of a positive, at these cases' prevalence."""
    fitted = LogisticRegression().fit(logits[:, None], positive)
    return max(float(fitted.coef_[0, 0]), MIN_SLOPE), float(fitted.intercept_[0])
