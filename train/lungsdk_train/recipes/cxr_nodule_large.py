"""The same as cxr-nodule, with a deeper network."""

from functools import partial

from lungsdk_train.cxr.network import LARGE
from lungsdk_train.cxr.training import Options, train_detector

__all__ = ["Options", "train"]

train = partial(train_detector, LARGE)
