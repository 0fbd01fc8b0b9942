"""The data that a model was trained on, with the terms and credit that must travel with it."""

import json
from pathlib import Path

from lungsdk.bundle.manifest import Credit
from lungsdk.core.errors import DataError
from lungsdk.datasets.published import published_set

LIDC = (
    "Armato et al., Med Phys 38:915, 2011; the National Cancer Institute and the Foundation for the NIH; "
    "The Cancer Imaging Archive"
)
PUBLIC = {
    "nih-cxr": Credit(
        "NIH ChestX-ray14",
        "No restriction, credit required",
        "NIH Clinical Center, https://nihcc.app.box.com/v/ChestXray-NIHCC; Wang et al., ChestX-ray8, CVPR 2017",
    ),
    "lidc-cubes": Credit("LIDC-IDRI", "CC BY 3.0", LIDC),
    "lidc-slices": Credit("LUNA16", "CC BY 4.0", f"Setio et al., 2017; {LIDC}"),
    "lidc-crops": Credit("LIDC-IDRI", "CC BY 3.0", LIDC),
    "jsrt": Credit("JSRT", "May not be passed on", "Japanese Society of Radiological Technology"),
}
CREDIT = "credit.json"


def used(*sources: Path) -> list[Credit]:
    """As each folder's credit.json has it. Else a public set is known by its files or its folder's name."""
    return [_credit(source.resolve() if source.is_dir() else source.resolve().parent) for source in sources]


def distinct(used: list[Credit]) -> list[Credit]:
    """The first credit for each data set."""
    first: dict[str, Credit] = {}
    return [credit for credit in used if first.setdefault(credit.name, credit) is credit]


def _credit(folder: Path) -> Credit:
    if not (folder / CREDIT).exists():
        name = folder.name if folder.name in PUBLIC else published_set(folder) or folder.name
        return PUBLIC.get(name, Credit(name, "Not stated", ""))
    try:
        stated = json.loads((folder / CREDIT).read_bytes())
        return Credit(*(str(stated[key]) for key in ("name", "terms", "credit")))
    except (ValueError, LookupError, TypeError) as error:
        raise DataError(f"{folder / CREDIT} must be a JSON object with name, terms and credit.") from error
