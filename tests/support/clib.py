"""The C library through ctypes, for the benchmarks and the parity tests."""

import ctypes
import json
import weakref
from ctypes import byref, c_char_p, c_double, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

TYPES = {"uint8": 1, "int8": 2, "uint16": 3, "int16": 4, "float32": 5}


def _struct(*runs: tuple[Any, str]) -> Any:
    fields = [("size", c_size_t), *((name, kind) for kind, names in runs for name in names.split())]
    struct = type("Struct", (ctypes.Structure,), {"_fields_": fields})
    return lambda *values, **named: struct(ctypes.sizeof(struct), *values, **named)


options = _struct((c_char_p, "runtime precision cache_folder"), (c_void_p, "threshold"), (c_int32, "threads"))
film = _struct(
    (c_void_p, "pixels"),
    (c_size_t, "length_bytes width height row_stride_bytes"),
    (c_int32, "type polarity"),
    (c_double, "rescale_slope rescale_intercept window_centre window_width"),
    (c_int32, "window_function"),
    (c_double, "column_spacing_mm row_spacing_mm"),
    (c_int32, "values side_at_right"),
)
volume = _struct(
    (c_void_p, "voxels"),
    (c_size_t, "length_bytes columns rows slices row_stride_bytes slice_stride_bytes"),
    (c_int32, "type"),
    (c_double, "rescale_slope rescale_intercept"),
    (c_double * 3, "origin_mm column_step_mm row_step_mm slice_step_mm"),
    (c_double, "thickness_mm"),
)


class NativeModel:
    """Raises `RuntimeError` with the library's last error."""

    def __init__(self, library: Path, bundle: str | Path, threads: int = 0, **named: str | Path) -> None:
        self._c, self._model = ctypes.CDLL(str(library)), c_void_p()
        self._c.lungsdk_last_error.restype = self._c.lungsdk_result_json.restype = c_char_p
        chosen = options(threads=threads, **{name: str(value).encode() for name, value in named.items()})
        self._check(self._c.lungsdk_open(str(bundle).encode(), byref(chosen), byref(self._model)))
        weakref.finalize(self, self._c.lungsdk_close, self._model)

    def film(self, pixels: np.ndarray, **luts: float) -> dict[str, Any]:
        given = film(*_buffer(pixels), **luts)
        return self._result(self._c.lungsdk_assess_film, byref(given))

    def nodule(self, hu: np.ndarray, affine: np.ndarray, at: Any, thickness: float = 0) -> dict[str, Any]:
        """`affine` (3, 4) takes (column, row, slice, 1) to a position."""
        given = volume(*_buffer(hu), 1, 0, *map(tuple, affine.T[[3, 0, 1, 2]]), thickness)
        return self._result(self._c.lungsdk_assess_nodule, byref(given), (c_double * 3)(*at))

    def features(self, values: Any) -> dict[str, Any]:
        return self._result(
            self._c.lungsdk_assess_features, (ctypes.c_float * len(values))(*values), c_size_t(len(values))
        )

    def _result(self, call: Any, *arguments: Any) -> dict[str, Any]:
        result = c_void_p()
        self._check(call(self._model, *arguments, byref(result)))
        text = self._c.lungsdk_result_json(result)
        self._c.lungsdk_result_free(result)
        return json.loads(text)

    def _check(self, status: int) -> None:
        if status:
            raise RuntimeError(self._c.lungsdk_last_error().decode())


def _buffer(array: np.ndarray) -> tuple[int, ...]:
    length = array.itemsize + sum(
        (count - 1) * stride for count, stride in zip(array.shape, array.strides, strict=True)
    )
    return array.ctypes.data, length, *array.shape[::-1], *array.strides[-2::-1], TYPES[array.dtype.name]
