"""`ct-subtype`: the whole slice, small."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from lungsdk.readers.plane import Picture, to_bytes
from lungsdk.tables import Row, keyword
from lungsdk.tasks.prepared.steps import Step, View

NO_FINDING = "no finding"  # a model can fail to see a tumour. It cannot know that a slice is normal


@dataclass(frozen=True)
class SmallSlice(Step):
    side: int = 256

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        small = Image.fromarray(to_bytes(picture.pixels)).resize((self.side,) * 2, Image.Resampling.BILINEAR)
        return [View({"input": np.broadcast_to(np.asarray(small), (3, self.side, self.side))})]

    def label(self, row: Row) -> str:
        words = keyword(row.text("label").replace(".", " ").replace("_", " "))
        return NO_FINDING if words == "normal" else words
