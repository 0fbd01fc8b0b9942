"""What can go wrong: faults that stop a call, and reasons that stop one case."""

from collections.abc import Iterator
from contextlib import contextmanager


class LungSDKError(Exception):
    """A fault whose message names its cause and is fit to show to a user."""


class BundleError(LungSDKError):
    """A bundle is missing, damaged or too new."""


class EngineError(LungSDKError):
    """The runtime or precision that was asked for cannot be used here."""


class DataError(LungSDKError):
    """A table, data set or run cannot be used as it is."""


class CompileError(LungSDKError):
    """A model cannot be compiled as it was asked."""


# Codes are stable: programs branch on them. docs/inputs.md explains each one.
READ_ERRORS = {
    "file_not_found": "Check the path.",
    "unreadable_file": "Check the disk and the file's permissions.",
    "unknown_format": "Export the image as DICOM, or a film as PNG, JPEG or TIFF.",
    "corrupt_file": "Copy or export it again.",
    "unsupported_encoding": "Export it uncompressed.",
    "too_large": "Export one image or series at its original size.",
    "invalid_array": "Pass finite numbers: a film as (rows, columns[, channels]), or CT as (slices, rows, columns).",
    "invalid_input": "Prepare the case as the model's calibration cases were prepared.",
    "invalid_mask": "Give a mask of the slice's own size, with the nodule white on black.",
    "invalid_row": "Correct the table.",
}
NOT_ASSESSED = {
    "no_image": "Give the image itself.",
    "wrong_modality": "Give an image of the kind that this model reads.",
    "wrong_body_part": "Give a chest X-ray, or correct the tag if it is wrong.",
    "wrong_view": "Give a PA or AP film, or correct the tag if it is wrong.",
    "too_young": "Have a clinician read this film.",
    "several_frames": "Export each film as its own file.",
    "too_small": "Export it at its original size.",
    "not_frontal_chest": "Give a PA or AP chest X-ray. If this is one, have a clinician read it.",
    "partial_lungs": "Give a film that shows both lungs whole, or have a clinician read it.",
    "inverted": "Export it with bones white, or correct its photometric interpretation.",
    "rotated": "Turn it so that the shoulders are at the top.",
    "no_series": "Give the folder that holds the CT slices.",
    "several_series": "Choose one with --series UID (series= in Python).",
    "missing_slices": "Copy or export the whole series again.",
    "duplicate_slices": "Put one slice for each position in a folder of its own.",
    "bad_geometry": "Export the original axial series.",
    "not_hounsfield": "Give a CT volume whose values are in HU.",
    "outside_volume": "Give the point in patient coordinates (LPS, mm).",
    "thick_slices": "Give a reconstruction with thinner slices.",
    "no_nodule": "Click nearer the nodule's centre. If there is one, have a clinician measure it.",
    "no_lung": "Give an axial slice through the lungs, or a mask.",
    "no_point": "Say where the nodule is, with --mask, or with --at in a series.",
    "no_clinical_row": "Give each image one row, with its path in a column `file` or its id in `patient_id`.",
    "nodule_cut_off": "Have a clinician measure it.",
}


class Refusal(LungSDKError):
    """Why one case has no score. The message is `cause`, then the remedy for `code`."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(code, cause)
        self.code, self.cause = code, cause
        self.source: dict[str, str | None] | None = None  # the DICOM UIDs, once a reader knows them
        self.status = "error" if code in READ_ERRORS else "not_assessed"
        self.message = f"{cause}. {READ_ERRORS.get(code) or NOT_ASSESSED[code]}"

    def __str__(self) -> str:
        return self.message


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever a parser or decoder raises into a refusal.

    Their own messages are dropped because they can quote the file, and with it a patient's name.
    """
    try:
        yield
    except LungSDKError:
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Refusal("file_not_found", "There is no such file") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise Refusal("unreadable_file", f"The file cannot be read: {error.strerror}") from error
        raise Refusal("corrupt_file", "The file is damaged or cut short") from error
