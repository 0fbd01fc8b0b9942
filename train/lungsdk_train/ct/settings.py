"""How the SDK is to read this recipe's graph. These go into each run, and from there into its bundle's manifest."""

import numpy as np

from lungsdk.datasets.cubes import HU_RANGE
from lungsdk.imaging.outline import OutlineSettings
from lungsdk.imaging.window import scale_hu
from lungsdk.tasks.ct.measure import CtSettings

SETTINGS = CtSettings(
    hu_range=HU_RANGE,
    spacings_mm=(1.0, 1.5, 2.25, 3.375),
    found=0.5,  # where `fit_verifier` puts its level
    found_mass=0.9,
    smallest_mass_voxels=15,
    # At this level, outlines of `val` nodules hold as much as the readers' do.
    outline=OutlineSettings(level=0.42, peak_share=0.6, least_level=0.02, reach_voxels=5, widest_voxels=27),
)


def to_level(hu: np.ndarray) -> np.ndarray:
    return scale_hu(hu, SETTINGS.hu_range)
