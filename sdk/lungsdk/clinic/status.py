"""How the node, the PACS and the disk are doing, and what is amiss with a case, in words for the pages."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from lungsdk.clinic.case import Case
from lungsdk.clinic.inbox import RESERVE_BYTES
from lungsdk.clinic.store import CaseStore

LOW_DISK_BYTES = 5 * RESERVE_BYTES


@dataclass(frozen=True)
class NodeStatus:
    to_assess: int
    pacs: str | None
    to_send: int
    contact: float | None


@dataclass(frozen=True)
class Status:
    node: NodeStatus | None  # None where no node has ever run
    problems: list[str]
    to_check: list[Case]  # misfiled results that the PACS may still hold

    @classmethod
    def of(cls, store: CaseStore) -> "Status":
        notes, node = store.notes(), None
        if notes:
            to_send = store.deliveries_waiting() if notes.get("pacs") else 0
            node = NodeStatus(len(store.arrivals_waiting()), notes.get("pacs"), to_send, notes.get("contact"))
        problems = [notes[name] for name in ("sending_problem", "problem") if notes.get(name, "").strip()]
        for failure, count in store.failure_counts().items():
            problems.append(f"{count} could not be delivered. {failure} Restart the node to try again.")
        if (free := shutil.disk_usage(store.folder).free) < LOW_DISK_BYTES:
            problems.append(
                f"The disk is nearly full: {free // 2**20} MB are free. New films cannot be taken once it is."
            )
        return cls(node, problems, store.to_check_in_pacs())


def problems_of(store: CaseStore, case: Case) -> Iterator[str]:
    if case.superseded:
        return
    if store.is_under_another_patient(case):
        yield "The same film is filed under another patient too."
    if not case.is_received:
        return
    if failures := [delivery.failure for delivery in store.deliveries(case.dicom_files) if delivery.failure]:
        yield f"Not delivered: {failures[0]}"
    elif not case.dicom_files:
        yield "No DICOM result could be made, so the PACS gets none."
    elif not case.result["source"]["study_uid"]:
        yield "Its study UID is not valid, so the PACS gets its results in a study of their own."
