"""The `cxr-locator` graph: where the film lies in a picture, how it lies, and what it shows."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lungsdk.tasks.cxr.locator import CONTENTS
from lungsdk_train.cxr.contrast import GRID
from lungsdk_train.layers import conv

MAP, VOTERS = GRID // 8, GRID // 32  # cells a side
WHOLE_PICTURE = (len(CONTENTS), 4, 1, 1, 1, 1)


class Heads(NamedTuple):
    """The body's flat output, by name. All but `age` and `votes` are logits."""

    content: Tensor
    turn: Tensor
    inverted: Tensor
    mirrored: Tensor
    child: Tensor
    age: Tensor  # taught only so that the features learn what ageing looks like
    weights: Tensor  # (n, 4, 1, cells): how far to trust each cell's vote
    votes: Tensor  # (n, 4, 2, cells): where each cell puts each corner, in shares
    lungs: Tensor
    covered: Tensor

    @classmethod
    def of(cls, flat: Tensor) -> "Heads":
        *whole, weights, offsets, lungs, covered = flat.split(
            [*WHOLE_PICTURE, 4 * VOTERS**2, 8 * VOTERS**2, MAP**2, MAP**2], 1
        )
        steps = torch.arange(VOTERS, device=flat.device) + 0.5
        centres = torch.cartesian_prod(steps, steps).flip(1).T
        votes = (centres + offsets.unflatten(1, (4, 2, -1))) / VOTERS
        maps = (each.unflatten(1, (MAP, MAP)) for each in (lungs, covered))
        return cls(*whole, weights.unflatten(1, (4, 1, -1)), votes, *maps)  # type: ignore[call-arg]

    @property
    def corners(self) -> Tensor:
        return (self.weights.softmax(3) * self.votes).sum(3)


class Body(nn.Module):
    """Pictures (n, 1, 288, 288) to the flat form of `Heads`, in about 80 million multiplications."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 32, 4, 4, bias=False), nn.BatchNorm2d(32), nn.ReLU6(inplace=True))
        self.fine = nn.Sequential(conv(32, 32, stride=2), conv(32, 32))
        self.medium = nn.Sequential(conv(32, 64, stride=2), conv(64, 64), conv(64, 64))
        self.coarse = nn.Sequential(conv(64, 96, stride=2), conv(96, 96))
        self.broad = nn.Sequential(conv(96, 128, stride=2), conv(128, 128, stride=2))
        # Flattened, not pooled: where each part lies is what tells a whole chest from anything else.
        self.summary = nn.Sequential(nn.Flatten(), nn.Linear(128 * 9, 96), nn.ReLU6())
        self.informed = conv(96, 96)
        self.to_medium = nn.Sequential(conv(96, 64, 1), nn.Upsample(scale_factor=2))
        self.to_fine = nn.Sequential(conv(64, 32), nn.Upsample(scale_factor=2))
        self.mapped = conv(32, 32, 1)
        self.whole = nn.Linear(96 + 128 + 96, sum(WHOLE_PICTURE))
        self.votes = nn.Conv2d(96, 12, 1)
        self.maps = nn.Conv2d(32, 2, 1)
        self.maps.bias = nn.Parameter(torch.tensor([-1.0, -4.0]))
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(self.stem(pictures.float() - 0.5))
        medium = self.medium(fine)
        coarse = self.coarse(medium)
        broad = self.broad(coarse)
        summary = self.summary(broad)
        informed = self.informed(coarse + summary[..., None, None])
        mapped = self.mapped(fine + self.to_fine(medium + self.to_medium(informed)))
        maps = self.maps(mapped).float()
        with torch.autocast(pictures.device.type, enabled=False):
            whole = self.whole(torch.cat([summary, broad.mean((2, 3)), informed.mean((2, 3))], 1).float())
            return torch.cat([whole, self.votes(informed.float()).flatten(1), maps.flatten(1)], 1)


class CxrLocator(nn.Module):
    """Pictures (n, 1, 288, 288) to chances and corners. `score` is the chance of one whole adult frontal chest."""

    def __init__(self) -> None:
        super().__init__()
        self.body = Body()

    def forward(self, film: Tensor) -> dict[str, Tensor]:
        heads = Heads.of(self.body(film))
        content, child = heads.content.softmax(1), heads.child[:, 0].sigmoid()
        return {
            "score": content[:, 0] * (1 - child),
            "content": content,
            "child": child,
            "corners": heads.corners,
            "turn": heads.turn.softmax(1),
            "inverted": heads.inverted[:, 0].sigmoid(),
            "mirrored": heads.mirrored[:, 0].sigmoid(),
            "lungs": heads.lungs.sigmoid(),
            "covered": heads.covered.sigmoid(),
        }
