"""Pictures that are not a frontal chest, for the input check to learn from.

Most are made from chest films, so only the layout of the anatomy tells them apart. That is what carries over to
kinds of picture that the check has never seen.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from lungsdk.imaging.film import to_unit_range
from lungsdk_train.cxr.augment import log_uniform
from lungsdk_train.cxr.films import TrainingFilm
from lungsdk_train.cxr.lungs import lung_field

Rng = np.random.Generator


def crop(image: np.ndarray, box: np.ndarray, side: int) -> np.ndarray:
    """The `box`, in shares of the image, stretched to `side` x `side`."""
    x0, y0, x1, y1 = (np.clip(box, 0, 1) * (image.shape[::-1] * 2)).astype(int)
    x0, y0 = min(x0, image.shape[1] - 4), min(y0, image.shape[0] - 4)
    return cv2.resize(image[y0 : max(y1, y0 + 4), x0 : max(x1, x0 + 4)], (side, side))


def smooth_noise(rng: Rng, side: int, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


@dataclass(frozen=True)
class Impostors:
    films: list[TrainingFilm]
    ct_slices: list[np.ndarray]
    side: int

    def __call__(self, rng: Rng) -> np.ndarray:
        kinds: list[Callable[[Rng], np.ndarray]] = [self._beyond_lungs, self._scrambled, self._texture, self._shapes]
        kinds += [self._side_view, self._side_view, self._limb, self._coronal_slice]
        kinds += [self._ct_slice] if self.ct_slices else []
        return to_unit_range(kinds[rng.integers(len(kinds))](rng).astype(np.float32))

    def _film(self, rng: Rng) -> TrainingFilm:
        return self.films[rng.integers(len(self.films))]

    def _ct_slice(self, rng: Rng) -> np.ndarray:
        image = self.ct_slices[rng.integers(len(self.ct_slices))]
        if rng.random() < 0.5:
            image = image.clip(rng.uniform(-1000, -200), rng.uniform(50, 400))
        image = crop(image, np.array([0, 0, 1, 1]) + rng.uniform(0, 0.2, 4) * [1, 1, -1, -1], self.side)
        return np.rot90(image, rng.choice([0, 0, 0, 1, 2, 3]))

    def _beyond_lungs(self, rng: Rng) -> np.ndarray:
        """The abdomen, the neck or a shoulder, sometimes mirrored into a symmetric body part."""
        film = self._film(rng)
        x0, y0, x1, y1 = film.lungs
        regions = [
            (0, min(y1 - 0.08, 0.7), 1, 1),
            (0.2, 0, 0.8, y0 + 0.1),
            (0, 0, x0 + 0.15, 0.6),
            (x1 - 0.15, 0, 1, 0.6),
        ]
        image = crop(film.image, regions[rng.choice([0, 0, 1, 2, 3])] + rng.normal(0, 0.03, 4), self.side)
        if rng.random() < 0.3:
            image = cv2.resize(np.hstack([image, image[:, ::-1]]), image.shape)
        return image[:: rng.choice([1, 1, -1])]

    def _side_view(self, rng: Rng) -> np.ndarray:
        """Single lungs laid over each other between two chest walls, as in a lateral film."""
        layers = []
        for _ in range(rng.integers(1, 4)):
            film = self._film(rng)
            x0, y0, x1, y1 = film.lungs
            box = np.array([x0 - 0.07, y0 - 0.07, (x0 + x1) / 2 + 0.02, y1 + 0.15]) + rng.normal(0, 0.025, 4)
            layers.append(crop(film.image, box, self.side)[:, :: rng.choice([1, -1])])
        image = np.mean(layers, 0)
        if rng.random() < 0.6:  # the spine behind, and the heart low in front
            y, x = np.mgrid[: self.side, : self.side] / self.side
            image += rng.uniform(0, 0.3) * np.exp(-(((x - rng.uniform(0.65, 0.85) + (y - 0.5) ** 2) / 0.08) ** 4))
            image += rng.uniform(0, 0.3) * np.exp(-((((x - 0.3) ** 2 + (y - rng.uniform(0.5, 0.7)) ** 2) / 0.05) ** 2))
        margins = (rng.uniform(-0.15, 0.3, 2).clip(0) * self.side).astype(int)
        image = np.pad(image, ((0, 0), margins), "linear_ramp" if rng.random() < 0.5 else "constant")
        return cv2.resize(image, layers[0].shape)[:, :: rng.choice([1, -1])]

    def _coronal_slice(self, rng: Rng) -> np.ndarray:
        """A chest's outline with flat tissue and flat, sharp-edged lungs, as in a CT reformat."""
        film = self._film(rng)
        lungs = cv2.resize(cv2.GaussianBlur(lung_field(film.image) * np.float32(1), (0, 0), 1.5), (self.side,) * 2)
        body = cv2.resize(film.image, lungs.shape) > rng.uniform(0, 0.3)
        bones = smooth_noise(rng, self.side, int(rng.choice([12, 24]))) > rng.uniform(1, 2.5)
        tissue = body * (1 + rng.uniform(0, 0.6) * bones + 0.04 * smooth_noise(rng, self.side, 12))
        vessels = (smooth_noise(rng, self.side, 64) - 1.2).clip(0) * rng.uniform(0, 0.8)
        return np.where(lungs > 0.5, rng.uniform(0, 0.3) + vessels, tissue)

    def _scrambled(self, rng: Rng) -> np.ndarray:
        """A film's own texture in the wrong places."""
        image = crop(self._film(rng).image, np.array([0, 0, 1, 1]), self.side)
        if rng.random() < 0.5:
            x, y = np.meshgrid(*[np.arange(self.side, dtype=np.float32)] * 2)
            x, y = (axis + 0.3 * self.side * smooth_noise(rng, self.side, 4) for axis in (x, y))
            return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        if rng.random() < 0.4:
            return np.roll(image, int(rng.uniform(0.3, 0.7) * self.side), rng.integers(2))
        count = rng.choice([3, 4, 6])
        tiles = rng.permutation([tile for row in np.vsplit(image, count) for tile in np.hsplit(row, count)])
        return np.block([list(row) for row in np.split(tiles, count)])

    def _texture(self, rng: Rng) -> np.ndarray:
        """Clouds, noise, a gradient or nothing at all."""
        falloff, scales = rng.uniform(-1, 2), rng.choice([2, 3, 6, 12, 24, 48, self.side], rng.integers(0, 5))
        image = np.zeros((self.side, self.side), np.float32)
        for cells in scales.tolist():
            image += smooth_noise(rng, self.side, cells) / float(cells) ** falloff
        return image + image[:, ::-1] if rng.random() < 0.4 else image

    def _shapes(self, rng: Rng) -> np.ndarray:
        """Overlapping objects and writing, as in a photograph or a document."""
        image = to_unit_range(self._texture(rng)) * np.float32(rng.random())
        for _ in range(int(log_uniform(rng, 1, 40))):
            at, shade = rng.integers(self.side, size=2).tolist(), (rng.random(),)
            reach = [int(log_uniform(rng, 3, self.side / 2)) for _ in range(2)]
            if (kind := rng.random()) < 0.5:
                cv2.ellipse(image, at, reach, rng.uniform(0, 180), 0, 360, shade, -1)
            elif kind < 0.8:
                cv2.rectangle(image, at, np.add(at, reach).tolist(), shade, -1)
            else:
                cv2.line(image, at, rng.integers(self.side, size=2).tolist(), shade, int(rng.integers(1, 6)))
        if rng.random() < 0.3:
            image[:, self.side // 2 :] = image[:, self.side // 2 - 1 :: -1]
        return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.4, 5))

    def _limb(self, rng: Rng) -> np.ndarray:
        """Translucent rods and blobs that add up, as flesh and bones do. Two dark blobs alone must not pass."""
        image = np.zeros((self.side, self.side), np.float32)
        lean = rng.choice([0, rng.uniform(0, 180)])
        for part in range(rng.integers(2, 9)):
            layer = np.zeros_like(image)
            at = (rng.normal(0.5, 0.2 if part else 0.07, 2) * self.side).astype(int).tolist()
            reach = (
                np.array([log_uniform(rng, 0.03, 0.2) if part else rng.uniform(0.15, 0.5), rng.uniform(0.1, 0.9)])
                * self.side
            )
            cv2.ellipse(layer, at, reach.astype(int).tolist(), lean + rng.normal(0, 15), 0, 360, (1,), -1)
            image += cv2.blur(layer, (int(rng.integers(2, 16)),) * 2) * (rng.uniform(-0.5, 0.7) if part else 1)
        if rng.random() < 0.4:
            image += image[:, ::-1]
        return image + rng.uniform(0, 0.6) * self._beyond_lungs(rng)
