"""The last weeks' flag rate, refusals and agreement, so that a drifting scanner is noticed."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lungsdk.clinic.case import SAMPLE_ONE_IN
from lungsdk.clinic.sampling import weights_of
from lungsdk.evaluation.metrics import proportion
from lungsdk.serve.site import page, site_of

WEEKS = 12
STANDARD_ERRORS = 3  # from the other weeks, as on a control chart


@dataclass(frozen=True)
class Rate:
    hits: int
    films: int

    @property
    def share(self) -> float | None:
        return self.hits / self.films if self.films else None

    def drift(self, rates: list["Rate"]) -> str | None:
        """Whether it is `higher` or `lower` than the rest of `rates`, by more than chance explains."""
        hits, films = sum(each.hits for each in rates), sum(each.films for each in rates)
        others = films - self.films
        if not (self.films and others and 0 < hits < films):
            return None
        difference = self.hits / self.films - (hits - self.hits) / others
        error = math.sqrt(hits / films * (1 - hits / films) * (1 / self.films + 1 / others))
        if abs(difference) < STANDARD_ERRORS * error:
            return None
        return "higher" if difference > 0 else "lower"


@dataclass
class Week:
    monday: date
    verdicts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    agreed: Counter[tuple[str, bool]] = field(default_factory=Counter)  # by verdict, and whether the read agreed

    @property
    def rates(self) -> dict[str, Rate]:
        flagged, refused = self.verdicts["flagged"], self.verdicts["not assessed"]
        return {
            "flagged": Rate(flagged, self.verdicts.total() - refused),
            "refused": Rate(refused, self.verdicts.total()),
            "confirmed": self._agreement("flagged"),
            "cleared": self._agreement("not flagged"),
        }

    def _agreement(self, verdict: str) -> Rate:
        return Rate(self.agreed[verdict, True], self.agreed[verdict, True] + self.agreed[verdict, False])


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _figures(request: Request) -> Response:
    site, mondays = site_of(request), [_monday(date.today()) - timedelta(weeks=back) for back in range(WEEKS)]
    since = mondays[-1].isoformat()
    tallies, labelled = site.store.worklist.tallies(since), site.store.reads.labelled(since)
    weeks = {monday: Week(monday) for monday in mondays}

    def week_of(day: str) -> Week:
        return weeks[min(_monday(date.fromisoformat(day)), mondays[0])]  # the clock may have been ahead

    for tally in tallies:
        week_of(tally.day).verdicts[tally.verdict] += tally.films
        week_of(tally.day).reasons.update({tally.reason: tally.films} if tally.reason else {})
    for case, day, has_nodule in labelled:
        if case.result["flagged"] or case.is_sampled:
            week_of(day).agreed[case.section, has_nodule == case.result["flagged"]] += 1

    positive = np.array([has_nodule for *_, has_nodule in labelled], bool)
    flagged = np.array([case.result["flagged"] for case, *_ in labelled], bool)
    accuracy = {}
    if labelled and (weights := weights_of([case for case, *_ in labelled], tallies)) is not None:
        accuracy["sensitivity"] = proportion(flagged[positive], weights[positive])
        accuracy["specificity"] = proportion(~flagged[~positive], weights[~positive])
    counts = {"films": sum(tally.films for tally in tallies), "reads": len(labelled), "one_in": SAMPLE_ONE_IN}
    return page(request, "figures.html.jinja", **site.banner(), **counts, weeks=list(weeks.values()), accuracy=accuracy)


ROUTES = [Route("/figures", _figures)]
