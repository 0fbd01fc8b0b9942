"""Flag lung nodules offline. Decision support, not a cleared medical device.

model = lungsdk.load("cxr-nodule")
result = model.predict("film.dcm")
"""

from lungsdk.api import Model, combine, load
from lungsdk.core.errors import BundleError, DataError, EngineError, LungSDKError
from lungsdk.core.findings import Candidate, ChestMark, Finding, Mark, Nodule, Reason
from lungsdk.core.result import Result
from lungsdk.core.version import VERSION
from lungsdk.imaging.volume import Volume

__version__ = VERSION
__all__ = [
    "BundleError",
    "Candidate",
    "ChestMark",
    "DataError",
    "EngineError",
    "Finding",
    "LungSDKError",
    "Mark",
    "Model",
    "Nodule",
    "Reason",
    "Result",
    "Volume",
    "combine",
    "load",
]
