"""What every loaded model shares: its bundle, engine and threshold, and running many cases."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from lungsdk.bundle import Bundle
from lungsdk.engine import choose_engine
from lungsdk.errors import LungSDKError, Refusal
from lungsdk.result import Reason, Result
from lungsdk.tables import Row

MAX_WORKERS = 4  # more would only queue for the network, each holding a decoded film


class Model(ABC):
    """Made by `lungsdk.load`. One model may be used from several threads."""

    def __init__(
        self, bundle: Bundle, runtime: str, precision: str, threshold: float | None, threads: int | None
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise LungSDKError(f"The threshold must lie between 0 and 1, not {threshold}.")
        if threads is not None and threads < 1:
            raise LungSDKError(f"The number of threads must be 1 or more, not {threads}.")
        self.bundle = bundle
        self.threshold = float(bundle.manifest["threshold"] if threshold is None else threshold)
        self.engine = choose_engine(bundle, runtime, precision, threads)
        self._workers = min(MAX_WORKERS, threads or os.cpu_count() or 1)

    def __str__(self) -> str:
        name, version, _ = self.bundle.identity().values()
        return f"{name} {version}, {self.engine.choice}, threshold {self.threshold}"

    @property
    def path(self) -> Path:
        return self.bundle.path

    @property
    def runtime(self) -> str:
        return self.engine.choice.runtime

    @property
    def precision(self) -> str:
        return self.engine.choice.precision

    @abstractmethod
    def predict(self, source: Any, **options: Any) -> Result:
        """Assess one case. A case that cannot be assessed gives a result with a reason, not an exception."""

    def predict_many(self, sources: Iterable[Any], **options: Any) -> Iterator[Result]:
        """`predict` for each source, in order, reading a few ahead."""
        if isinstance(sources, str | os.PathLike):
            raise TypeError("predict_many takes several sources. Use predict for one.")
        return self.each(partial(self.predict, **options), sources)

    def each(self, assess: Callable[[Any], Result], sources: Iterable[Any]) -> Iterator[Result]:
        """`assess` for each source, in order, on this model's worker threads."""
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self._workers) as pool:
            for source in sources:
                pending.append(pool.submit(assess, source))
                if len(pending) > self._workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _result(self, case: object, **fields: Any) -> Result:
        return Result(
            input=os.fspath(case)
            if isinstance(case, str | os.PathLike)
            else str(case)
            if isinstance(case, Row)
            else None,
            model=self.bundle.identity(),
            runtime=self.runtime,
            precision=self.precision,
            device=self.engine.choice.device,
            threshold=self.threshold,
            **fields,
        )

    def refused(self, case: object, refusal: Refusal, source: dict[str, str | None] | None = None) -> Result:
        reason = Reason(refusal.code, refusal.message)
        return self._result(case, status=refusal.status, reason=reason, source=refusal.source or source)
