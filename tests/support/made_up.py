"""Cases without films, for a store that must be large, or must reach into the past."""

import random
import time

from lungsdk.clinic.case import Case
from lungsdk.core.identity import short_hash

GIVEN = ("José", "Amina", "Wei", "Søren", "Priya", "Tomasz", "Grace", "Yusuf", "Elena", "Kofi", "Mei", "Omar")
FAMILY = ("García", "Okafor", "Li", "Nielsen", "Rao", "Wałęsa", "O'Brien", "Demir", "Rossi", "Mensah", "Tanaka")
MODEL = {"name": "cxr-nodule", "version": "1", "digest": "0"}
REASON = {"code": "partial_lungs", "message": "The picture does not show both lungs whole. Take it again."}


def made_up_case(number, verdict="not flagged", days_ago=0, score=None, **patient):
    rng, case_id = random.Random(number), short_hash(str(number))
    usual = {"flagged": 0.5 + rng.random() / 2, "not flagged": rng.random() / 2, "not assessed": None}
    score, made = score or usual[verdict], time.time() - days_ago * 86400
    details = {
        "patient_name": f"{rng.choice(FAMILY)} {rng.choice(GIVEN)}",
        "patient_id": f"P-{number:06}",
        "birth_date": f"{rng.randint(1935, 2005)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "sex": rng.choice("FM"),
        "study_date": time.strftime("%Y-%m-%d", time.localtime(made)),
        "accession": f"A{7 * number + 100000}",
    }
    result = {
        "input": f"films/{number}.dcm",
        "status": "ok" if score else "not_assessed",
        "reason": None if score else REASON,
        "score": score,
        "flagged": verdict == "flagged" if score else None,
        "findings": [{"box": [10, 10, 30, 30], "score": score}] * (verdict == "flagged"),
        "source": None,
        "model": MODEL,
        "runtime": "openvino",
        "precision": "int8",
        "device": "cpu",
        "threshold": 0.5,
    }
    keys = dict.fromkeys(("id", "key", "film", "content", "pixels"), case_id)
    return Case(
        **keys, stamp="", time=made, section=verdict, score=score, patient=details | patient, result=result, files=[]
    )


def fill(store, count, a_day=100):
    """The oldest first, with one in ten flagged and one in thirty refused."""
    with store.transaction():
        for number in range(count):
            verdict = "flagged" if number % 10 == 0 else "not assessed" if number % 30 == 1 else "not flagged"
            store.put(made_up_case(number, verdict, days_ago=(count - 1 - number) // a_day))
