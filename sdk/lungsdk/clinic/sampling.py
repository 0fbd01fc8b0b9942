"""Weights that let the films which were read stand for all films. Flagged ones are read far more often than others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lungsdk.clinic.case import Case
from lungsdk.clinic.store.worklist import Tally


def weights_of(read: Sequence[Case], tallies: Sequence[Tally]) -> np.ndarray | None:
    """How many films each stands for. None while there are films of a kind that none stands for.

    A film that was neither flagged nor sampled was picked by someone for a reason, so it stands only for itself.
    """
    kinds = [case.section if case.section == "flagged" or case.is_sampled else "picked" for case in read]
    counts, totals = Counter(kinds), Counter[str]()
    for tally in tallies:
        totals[tally.verdict] += tally.films
    stood_for = {
        "flagged": totals["flagged"],
        "not flagged": totals["not flagged"] - counts["picked"],
        "picked": counts["picked"],
    }
    if any(films and not counts[kind] for kind, films in stood_for.items()):
        return None
    return np.array([stood_for[kind] / counts[kind] for kind in kinds])
