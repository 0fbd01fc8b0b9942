"""python benchmarks [--data DIR] [--model BUNDLE] [--run RUN]"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its makers of DICOM files and its C binding

from suite import suite

suite(prog_name="python benchmarks")
