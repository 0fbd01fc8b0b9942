"""Time rivals in one run, in turns, so that a change in the machine's load falls on all of them."""

import statistics
import time
from collections.abc import Callable, Mapping


def median_milliseconds(rivals: Mapping[str, Callable[[], object]], turns: int, calls: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(turns):
        for name, rival in rivals.items():
            time.sleep(0.2)  # lets the last rival's worker threads go to sleep
            rival()
            for _ in range(calls):
                start = time.perf_counter()
                rival()
                times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(own) for name, own in times.items()}
