"""Filing a result. None is overwritten: a film's new result supersedes its last, and another film stands beside it."""

import importlib.util
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from lungsdk.clinic.case import Case, is_same_film
from lungsdk.clinic.examining import Examined
from lungsdk.clinic.pages import write_case_page
from lungsdk.clinic.store import CaseStore
from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.core.files import DICOM_SUFFIX, write_whole
from lungsdk.core.identity import derived_id, identity_text

NAME_HASH = re.compile(r"(?<=-)[0-9a-f]{12}(?!.*-[0-9a-f]{12})")  # as `output_stem` ends


def file_result(
    store: CaseStore, examined: Examined, key: str, same_pixels: Sequence[Case] = (), uptime: float = 0
) -> Case:
    """Returns the film's current case. Files are written first, so that a kill leaves no case without them.

    `same_pixels` are the current cases of other inputs that are known to be this film.
    """
    new, of_input = _as_case(examined, key, uptime), store.of_input(key)
    same_film = [*(case for case in of_input if not case.superseded and is_same_film(case, new)), *same_pixels]
    # A failure to read a film never takes the place of its result.
    last = next((case for case in same_film if case.is_unreadable or not new.is_unreadable), None)
    if last and (last.owner, last.settings, last.answer) == (new.owner, new.settings, new.answer):
        return _refresh(store, last, new, examined)

    files = examined.files
    if _takes_a_name(new, of_input) or _takes_uids(new, store):
        revision = derived_id(new.id, last and last.id, len(of_input))
        new, files = replace(new, id=revision, film=revision), _revised(files, revision)
    new = _write(store, replace(new, film=last.film if last else new.film), files, examined)
    history = store.of_film(last.film) if last else []
    misfiled = [case for case in history if not case.misfiled and _is_corrected(case, new)]
    notes = {case.id: _write_rejection_note(store, case) for case in misfiled}
    with store.transaction():
        for case in misfiled:
            _withdraw(store, case, notes[case.id])
        if last and last not in misfiled:
            store.put(replace(last, superseded=True))
        _put(store, new)
    return new


def recall(store: CaseStore, case: Case) -> None:
    """Keep a case whose file was met again, with its new stamp and name."""
    with store.transaction():
        _put(store, case)


def _as_case(examined: Examined, key: str, uptime: float) -> Case:
    result = examined.result
    content = examined.content or identity_text((result.score, result.findings))
    case_id = derived_id(key, content, examined.patient)
    return Case(
        id=case_id,
        key=key,
        stamp=examined.stamp,
        content=content,
        time=time.time(),
        section=result.verdict,
        score=result.score,
        patient=examined.patient,
        result=result.to_dict(),
        files=list(examined.files),
        film=case_id,
        pixels=examined.pixels,
        uptime=uptime,
    )


def _refresh(store: CaseStore, last: Case, new: Case, examined: Examined) -> Case:
    """An unchanged result keeps its id, its files and their UIDs, and gains any kind of file that it lacks."""
    kept = [file for file in last.files if (store.folder / file).exists()]
    kinds = set(map(_kind, kept))
    lacking = {name: data for name, data in examined.files.items() if _kind(name) not in kinds}
    if last.id != derived_id(last.key, last.content, last.patient):
        lacking = _revised(lacking, last.id)
    case = replace(last, files=kept, uptime=new.uptime)
    if last.key == new.key:
        case = replace(case, stamp=new.stamp, pixels=new.pixels, result=new.result)
    case = _write(store, case, lacking, examined, kept)
    recall(store, case)
    return case


def _kind(name: str) -> str:
    return NAME_HASH.split(name)[-1]


def _takes_a_name(new: Case, others: list[Case]) -> bool:
    return any(other.id == new.id or not set(other.files).isdisjoint(new.files) for other in others)


def _takes_uids(new: Case, store: CaseStore) -> bool:
    """Whether its DICOM UIDs would be those of another film, of another name, or of a result that was withdrawn."""
    holder = store.first_with_uids_of(new) if new.result["source"] else None
    if not holder:
        return False
    is_a_copy = holder.owner == new.owner and holder.pixels in (new.pixels, "")
    return holder.superseded or not is_a_copy


def _revised(files: dict[str, bytes], revision: str) -> dict[str, bytes]:
    """Under names and UIDs of their own."""
    if objects := {name: data for name, data in files.items() if name.endswith(DICOM_SUFFIX)}:
        from lungsdk.writers.dicom.amending import reissued

        files = files | reissued(objects, revision)
    return {NAME_HASH.sub(revision[:12], name): data for name, data in files.items()}


def _write(
    store: CaseStore, case: Case, files: dict[str, bytes], examined: Examined, kept: list[str] | None = None
) -> Case:
    for name, data in files.items():
        write_whole(store.folder / name, data)
    names = [*(kept or []), *files]
    case = replace(case, files=names, result=case.result | {"files": [str(store.folder / name) for name in names]})
    write_case_page(case, examined.preview, store.folder)
    return case


def _put(store: CaseStore, case: Case) -> None:
    of_input = store.of_input(case.key)
    if not case.is_received:
        case = replace(case, path=os.path.realpath(case.result["input"] or ""))
    if case not in of_input:  # so a rerun that changes nothing writes nothing
        store.put(case)
    if case.is_received:  # with or without a PACS, since one may be named later
        for file in case.dicom_files:
            store.add_delivery(file)
    for other in of_input:
        # A file that could not be read, and now can, was being copied. Unless it was another patient's.
        was_this_file = other.is_unreadable and (other.patient == case.patient or not any(other.patient.values()))
        if was_this_file and other.id != case.id and not other.superseded:
            store.put(replace(other, superseded=True))


def _is_corrected(old: Case, new: Case) -> bool:
    """A file that could not be read says nothing of its patient."""
    return old.owner != new.owner and not any(case.is_unreadable and not case.dicom_files for case in (old, new))


def _write_rejection_note(store: CaseStore, case: Case) -> str | None:
    objects = [path.read_bytes() for file in case.dicom_files if (path := store.folder / file).exists()]
    if not objects or not importlib.util.find_spec("highdicom"):
        return None
    from lungsdk.writers.dicom.amending import rejection_note

    try:
        with refusing_damage():
            note = rejection_note(objects)
    except Refusal:  # the worklist still asks for a check of the PACS
        return None
    return write_whole(store.folder / f"{case.id}.rejection{DICOM_SUFFIX}", note).name


def _withdraw(store: CaseStore, case: Case, note: str | None) -> None:
    """What has not been sent under the wrong patient never will be, and what may have been gets a rejection note."""
    deliveries = store.deliveries(case.dicom_files)
    may_be_in_pacs = any(each.tries for each in deliveries) if case.is_received else bool(case.dicom_files)
    for delivery in deliveries:
        store.remove_delivery(delivery.file)
    files = [*case.files, note] if note else case.files
    store.put(replace(case, files=files, superseded=True, misfiled=True, check_pacs=may_be_in_pacs))
    if note and may_be_in_pacs and case.is_received:
        store.add_delivery(note)
