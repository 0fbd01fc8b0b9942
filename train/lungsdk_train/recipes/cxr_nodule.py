"""Mark nodules and masses on frontal chest X-rays."""

from functools import partial

from lungsdk_train.cxr.network import SMALL
from lungsdk_train.cxr.training import Options, train_detector

__all__ = ["Options", "train"]

train = partial(train_detector, SMALL)
