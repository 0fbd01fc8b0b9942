"""With this folder on PYTHONPATH, the JPEG-LS decoder fails in the way that a frame's width names."""

import ctypes
import os
import time

import imagecodecs

from lungsdk.api import worker

worker.MAX_SECONDS = float(os.environ["FAULT_SECONDS"])
decode = imagecodecs.jpegls_decode


def faulty(data):
    pixels = decode(data)
    match pixels.shape[1]:
        case 199:
            ctypes.string_at(0)
        case 198:
            time.sleep(3600)
        case 197:
            ctypes.PyDLL(None).sleep(3600)  # with the interpreter locked
    return pixels


imagecodecs.jpegls_decode = faulty
