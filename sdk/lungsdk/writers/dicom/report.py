"""The structured report (TID 1500): one group with the verdict, then one for each finding."""

from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from lungsdk.core.findings import Finding, Reason
from lungsdk.core.identity import derived_uid
from lungsdk.core.result import NOTICE
from lungsdk.writers.dicom.origin import Origin

OURS = "99LUNGSDK"
LUNG, NODULE = Code("39607008", "SCT", "Lung"), Code("27925004", "SCT", "Nodule")
LATERALITIES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}
ZONES = {
    "upper": Code("281392002", "SCT", "Upper zone of lung"),
    "middle": Code("281393007", "SCT", "Middle zone of lung"),
    "lower": Code("281394001", "SCT", "Lower zone of lung"),
}
PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
DEVICE, COMMENT = Code("121007", "DCM", "Device"), Code("121106", "DCM", "Comment")
VERDICT, SCORE, THRESHOLD = (Code(name.upper(), OURS, name) for name in ("Verdict", "Score", "Threshold"))
NO_UNITS = Code("1", "UCUM", "no units")
LONG_AXIS = Code("103339001", "SCT", "Long axis"), Code("mm", "UCUM", "mm")
MEASURES = {
    "diameter_mm": LONG_AXIS,
    "size_mm": LONG_AXIS,
    "volume_mm3": (Code("118565006", "SCT", "Volume"), Code("mm3", "UCUM", "cubic millimeter")),
    "mean_hu": (Code("112031", "DCM", "Attenuation Coefficient"), Code("[hnsf'U]", "UCUM", "Hounsfield unit")),
    "score": (SCORE, NO_UNITS),
}


def report(origin: Origin, mask: Any) -> Dataset:
    result = origin.result
    scores = [] if result.score is None else [(SCORE, result.score), (THRESHOLD, result.threshold)]
    summary = _verdict(
        origin, "Whole image", result.verdict, result.reason, [sr.Measurement(*each, NO_UNITS) for each in scores]
    )
    findings = [_finding(origin, f"Finding {number}", each, mask) for number, each in enumerate(result.findings, 1)]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid(result.model), result.model["name"])
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(sr.CodedConcept.from_code(DEVICE), device)
        ),
        procedure_reported=PROCEDURE,
        imaging_measurements=[summary, *findings],
    )
    evidence = [*origin.sources, *([mask] if mask else [])]
    return sr.ComprehensiveSR(evidence, content, is_complete=True, **origin.common("report"))


def _group(origin: Origin, name: str) -> dict[str, Any]:
    model = origin.result.model
    return {
        "tracking_identifier": sr.TrackingIdentifier(origin.uid(name), name),
        "algorithm_id": sr.AlgorithmIdentification(model["name"], model["version"]),
    }


def _verdict(origin: Origin, name: str, verdict: str, reason: Reason | None, measurements: list[sr.Measurement]) -> Any:
    group = sr.MeasurementsAndQualitativeEvaluations(
        measurements=measurements,
        qualitative_evaluations=[sr.QualitativeEvaluation(VERDICT, Code(verdict.upper(), OURS, verdict))],
        source_images=[
            sr.SourceImageForMeasurementGroup(each.SOPClassUID, each.SOPInstanceUID) for each in origin.sources
        ],
        **_group(origin, name),
    )
    remark = reason.message if reason else f"{NOTICE}. What is not flagged may still hold a nodule."
    if corrections := origin.result.corrections:
        remark += f" Corrected before scoring: {', '.join(corrections)}."
    return _with_comment(group, remark)


def _with_comment(group: Any, text: str) -> Any:
    group[0].ContentSequence.append(sr.TextContentItem(COMMENT, text, "CONTAINS"))
    return group


def _finding(origin: Origin, name: str, finding: Finding, mask: Any) -> Any:
    coded = ((value, *MEASURES[key]) for key, value in finding.measurements().items())
    measurements = [sr.Measurement(concept, value, unit) for value, concept, unit in coded]
    side, zone = getattr(finding, "side", ""), getattr(finding, "zone", "")
    described: dict[str, Any] = {
        "finding_type": NODULE,
        "finding_sites": [sr.FindingSite(LUNG, LATERALITIES.get(side), ZONES.get(zone))],
        "measurements": measurements,
    }
    if finding.region:
        (x0, y0, x1, y1), source = finding.region, origin.sources[0]
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float)
        region = sr.ImageRegion("POLYLINE", corners, sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID))
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            referenced_region=region, **described, **_group(origin, name)
        )
        return _with_comment(group, finding.description) if finding.description else group
    segments = {each.TrackingID: each.SegmentNumber for each in mask.SegmentSequence} if mask else {}
    segment = segments.get(name)
    if segment is None:  # refused, or clicked again by a later point
        return _verdict(origin, name, "not assessed" if finding.refusal else "measured", finding.refusal, measurements)
    series = sr.SourceSeriesForSegmentation(origin.sources[0].SeriesInstanceUID)
    outline = sr.ReferencedSegment(mask.SOPClassUID, mask.SOPInstanceUID, segment, source_series=series)
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        referenced_segment=outline, **described, **_group(origin, name)
    )
