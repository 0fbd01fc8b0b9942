"""The data that a model was trained on, with the terms and credit that must travel with it."""

from pathlib import Path

LIDC = (
    "Armato et al., Med Phys 38:915, 2011; the National Cancer Institute and the Foundation for the NIH; "
    "The Cancer Imaging Archive"
)
PUBLIC = {
    "nih-cxr": {
        "name": "NIH ChestX-ray14",
        "terms": "No restriction, credit required",
        "credit": "NIH Clinical Center, https://nihcc.app.box.com/v/ChestXray-NIHCC; "
        "Wang et al., ChestX-ray8, CVPR 2017",
    },
    "lidc-cubes": {"name": "LIDC-IDRI", "terms": "CC BY 3.0", "credit": LIDC},
    "lidc-slices": {"name": "LUNA16", "terms": "CC BY 4.0", "credit": f"Setio et al., 2017; {LIDC}"},
}


def used(*folders: Path) -> list[dict[str, str]]:
    """Public sets are known by their folder's name. Nothing is claimed about any other."""
    names = (folder.resolve().name for folder in folders)
    return [PUBLIC.get(name, {"name": name, "terms": "Not stated", "credit": ""}) for name in names]
