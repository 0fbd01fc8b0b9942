"""Time rivals in one run, in turns, so that a change in the machine's load falls on all of them."""

import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

TURNS = 3
Rivals = Mapping[str, Callable[[], object]]


@dataclass
class Bench:
    """`rows` gathers every measurement. `seconds` is what each rival gets in a race."""

    folder: Path
    seconds: float
    data: Path | None
    rows: list[dict[str, Any]] = field(default_factory=list)

    def race(self, table: str, case: str, rivals: Rivals, weight: float = 1) -> dict[str, dict[str, Any]]:
        """The first rival is ours, and each row's `ratio` is its median over that one's."""
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for turn in range(TURNS):
            for name, rival in rivals.items():
                time.sleep(0.05)  # lets the last rival's worker threads go to sleep
                if not turn or times[name][-1] < 100:
                    rival()  # a slow call is not made faster by warm caches
                end = time.perf_counter() + weight * self.seconds / TURNS
                while True:
                    start = time.perf_counter()
                    rival()
                    times[name].append(1000 * (time.perf_counter() - start))
                    if time.perf_counter() > end:
                        break
        ours = np.median(next(iter(times.values())))
        rows = {}
        for name, own in times.items():
            median, p95, p99 = np.percentile(own, [50, 95, 99]).tolist()
            figures = {"calls": len(own), "ms": median, "p95": p95, "p99": p99, "ratio": median / ours}
            rows[name] = self.record(table, case, name, **figures)
        return rows

    def record(self, table: str, case: str, name: str, **figures: float) -> dict[str, Any]:
        self.rows.append({"table": table, "case": case, "name": name, **figures})
        print(
            f"{table}; {case}; {name}: {', '.join(f'{key} {value:.4g}' for key, value in figures.items())}",
            file=sys.stderr,
        )
        return self.rows[-1]
