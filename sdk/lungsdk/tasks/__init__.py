"""All that differs between tasks. A task is one folder here, and one line in `TASKS`."""

from typing import Any

from lungsdk.tasks.base import Task
from lungsdk.tasks.classification import Classification
from lungsdk.tasks.ct import CtMeasurement
from lungsdk.tasks.cxr import CxrDetection
from lungsdk.tasks.prepared import PreparedClassification

# By the `task` of a bundle's manifest.
TASKS: dict[str, type[Task[Any]]] = {
    Classification.name: Classification,
    CtMeasurement.name: CtMeasurement,
    CxrDetection.name: CxrDetection,
    PreparedClassification.name: PreparedClassification,
}
