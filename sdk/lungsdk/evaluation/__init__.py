"""Measure a model on labelled data, from files, through the same path as `lungsdk infer`."""

from pathlib import Path

from lungsdk.ct import CtModel
from lungsdk.cxr import CxrModel
from lungsdk.errors import LungSDKError
from lungsdk.evaluation import classes, ct, cxr
from lungsdk.evaluation.report import Report
from lungsdk.model import Model
from lungsdk.system import System


def evaluate(model: Model, data: Path, split: str) -> Report:
    if isinstance(model, CxrModel):
        return cxr.evaluate(model, data, split)
    if isinstance(model, CtModel):
        return ct.evaluate(model, data, split)
    if isinstance(model, System):
        return classes.evaluate(model, data, split)
    raise LungSDKError("evaluate is for the models of lungsdk's recipes. A classifier's figures are in its manifest.")
