"""The points that a user asks about, checked before any file is read."""

from collections.abc import Sequence

import numpy as np

from lungsdk.core.errors import LungSDKError
from lungsdk.core.limits import MAX_POINTS

type Points = Sequence[Sequence[float]] | Sequence[float] | np.ndarray


def check_points(at: Points) -> np.ndarray:
    how = "in patient coordinates (LPS, mm): --at X,Y,Z or --points CSV, or at=[(x, y, z)] in Python"
    try:
        points = np.atleast_2d(np.asarray(at, float))
    except (TypeError, ValueError) as error:
        raise LungSDKError(f"Give each point as three numbers {how}.") from error
    if not points.size:
        raise LungSDKError(f"This model measures the nodule at a point. Give one {how}.")
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise LungSDKError(f"Give each point as three numbers {how}.")
    if len(points) > MAX_POINTS:
        raise LungSDKError(f"There are {len(points):,} points, and the limit is {MAX_POINTS:,}.")
    return points
