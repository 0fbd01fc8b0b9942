"""The secondary capture and the segmentation."""

import highdicom
import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.sr.coding import Code

from lungsdk.writers.dicom.origin import Origin
from lungsdk.writers.dicom.report import LUNG, NODULE

ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def capture(origin: Origin, picture: Image.Image) -> Dataset:
    source = origin.sources[0]
    made = highdicom.sc.SCImage(
        pixel_array=np.asarray(picture.convert("RGB")),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=source.StudyInstanceUID,
        **origin.common("picture"),
    )
    made.copy_patient_and_study_information(source)
    made.PatientOrientation = []  # the film may be mirrored, and CT's views differ
    made.BodyPartExamined, made.BurnedInAnnotation = "CHEST", "YES"
    made.SourceImageSequence = [_referring_to(each) for each in origin.sources]
    origin.mark_as_lossy(made)
    return made


def segmentation(origin: Origin, labels: np.ndarray) -> Dataset:
    """One segment for each number in `labels`, in order."""
    model, numbers = origin.result.model, np.unique(labels[labels > 0]).tolist()
    algorithm = highdicom.AlgorithmIdentificationSequence(model["name"], ARTIFICIAL_INTELLIGENCE, model["version"])
    segments = [
        highdicom.seg.SegmentDescription(
            segment_number=segment,
            segment_label=f"Finding {number}",
            segmented_property_category=ALTERED_STRUCTURE,
            segmented_property_type=NODULE,
            algorithm_type="SEMIAUTOMATIC",
            algorithm_identification=algorithm,
            tracking_id=f"Finding {number}",
            tracking_uid=origin.uid(f"Finding {number}"),
            anatomic_regions=[LUNG],
        )
        for segment, number in enumerate(numbers, 1)
    ]
    made = highdicom.seg.Segmentation(
        source_images=origin.sources,
        pixel_array=np.searchsorted([0, *numbers], np.arange(labels.max() + 1)).astype(labels.dtype)[labels],
        segmentation_type="BINARY",
        segment_descriptions=segments,
        device_serial_number="none",
        content_label="NODULES",
        **origin.common("mask"),
    )
    origin.mark_as_lossy(made)
    return made


def _referring_to(source: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    return item
