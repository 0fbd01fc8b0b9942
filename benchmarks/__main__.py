"""Latency against accuracy, beside the peers: python benchmarks [--data DIR] [--model BUNDLE] [--run RUN]"""

import argparse
import tempfile
import warnings
from pathlib import Path

import ensemble
import films
import interfaces
import lungsdk
import report
import series
import systems
from lungsdk.bundle import shipped_models
from lungsdk.ct import CtModel
from lungsdk.cxr import CxrModel
from timing import Bench

parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
parser.add_argument("--model", action="append", default=[], metavar="NAME|BUNDLE", help="default: the shipped models")
parser.add_argument(
    "--run", action="append", default=[], type=Path, help="a published system's run, to compile and race"
)
parser.add_argument("--data", type=Path, metavar="DIR", help="holds nih-cxr, lidc-cubes and the like, for accuracy")
parser.add_argument("--library", type=Path, metavar="FILE", help="the built C library")
parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR", help="default: %(default)s")
parser.add_argument("--quick", action="store_true", help="small inputs and few calls, to see that it all runs")
options = parser.parse_args()
warnings.simplefilter("ignore")  # the peers warn on every film

with tempfile.TemporaryDirectory() as folder:
    bench = Bench(Path(folder), 0.05 if options.quick else 0.6, options.data)
    everything = not options.model and not options.run
    for model in map(lungsdk.load, shipped_models() if everything else options.model):
        if isinstance(model, CxrModel):
            films.measure(bench, model, [1000] if options.quick else [1000, 2000, 4300])
            interfaces.measure(bench, model, options.library, [2] if options.quick else [20, 200])
        elif isinstance(model, CtModel):
            series.measure(bench, model, [100] if options.quick else [100, 1000])
        else:
            systems.measure(bench, model)
    for run in options.run:
        systems.measure_run(bench, run)
    if everything:
        ensemble.measure(bench)
print(report.write(bench.rows, options.out))
