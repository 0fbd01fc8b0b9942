"""With this folder on PYTHONPATH, the JPEG-LS decoder fails in the way that a frame's width names.

Opening a file called `stalled` never ends, as on a share whose server has gone.
"""

import ctypes
import os
import sys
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


def stall(event, arguments):
    if event == "open" and str(arguments[0]).endswith("stalled"):
        time.sleep(3600)


imagecodecs.jpegls_decode = faulty
sys.addaudithook(stall)
