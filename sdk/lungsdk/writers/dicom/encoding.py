"""A DICOM object as bytes, in its source's character set. Older archives show a name in another as another patient."""

import io

from pydicom import Dataset, charset
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

UTF_8 = "ISO_IR 192"


def encoded(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def use_character_set(dataset: Dataset, terms: list[str]) -> None:
    """UTF-8, where `terms` cannot hold all of its text. A source that names no set has the one empty term."""
    texts = {str(element.value) for element in dataset.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR}
    is_known = all(term in charset.python_encoding for term in terms)
    if not (is_known and all(_holds(terms, text) for text in texts)):
        dataset.SpecificCharacterSet = UTF_8
    elif any(terms):
        dataset.SpecificCharacterSet = terms
    else:
        dataset.pop("SpecificCharacterSet", None)


def _holds(terms: list[str], text: str) -> bool:
    encodings = charset.convert_encodings(terms)
    try:
        return charset.decode_bytes(charset.encode_string(text, encodings), encodings, set()) == text
    except UnicodeError:
        return False
