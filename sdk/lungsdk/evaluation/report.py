"""An evaluation's figures, as a table or as JSON."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from lungsdk.metrics import Figure
from lungsdk.model import Model


@dataclass(frozen=True)
class Report:
    """A figure is None where the data has no case for it."""

    model: Model
    split: str
    cases: int
    refused: Counter[str]
    figures: dict[str, Figure | None]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.bundle.identity(),
            "runtime": self.model.runtime,
            "precision": self.model.precision,
            "threshold": self.model.threshold,
            "split": self.split,
            "cases": self.cases,
            "refused": dict(self.refused),
            "figures": {name: asdict(figure) for name, figure in self.figures.items() if figure},
        }

    def __str__(self) -> str:
        lines = [f"{self.model}", f"{self.cases} cases in {self.split}"]
        if self.refused:
            reasons = ", ".join(f"{count} {code}" for code, count in self.refused.most_common())
            lines[-1] += f"; not assessed, and left out of the figures: {reasons}"
        width = max(map(len, self.figures))
        lines += ["", f"{'':{width}}  value  95% interval    cases"]
        lines += [
            f"{name:{width}}  {figure.value:.3f}  {figure.low:.3f} to {figure.high:.3f}  {figure.count:5}"
            for name, figure in self.figures.items()
            if figure
        ]
        return "\n".join(lines)
