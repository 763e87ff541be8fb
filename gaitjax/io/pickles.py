"""Read OpenGait's pickled arrays without running anything that a pickle asks for.

Not even NumPy's constructors are handed to the pickle. It gets inert stand-ins that record a
shape, a type and bytes, and the array is built from those afterwards.
"""

import io
import pickle
import pickletools
import re
from typing import Any

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import skips


class _Recorded:
    """Keeps the arguments and the state that a pickle gives to an object."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Refused(Exception):
    pass


_NUMPY = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.(multiarray\._reconstruct|numeric\._frombuffer))"
)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if _NUMPY.fullmatch(f"{module}.{name}") or (module, name) == ("_codecs", "encode"):
            return lambda *arguments: _Recorded(*arguments)  # a class could be tampered with
        raise _Refused(f"it refers to {module + '.' + name!r}")


def _array(recorded: Any) -> np.ndarray:
    if not isinstance(recorded, _Recorded):
        raise _Refused(f"it holds a {type(recorded).__name__}")
    if recorded.state is None:  # protocol 5
        content, dtype, shape, order = recorded.arguments
    else:
        _, shape, dtype, fortran, content = recorded.state
        order = "F" if fortran else "C"
    if isinstance(content, _Recorded):  # protocols up to 2 store bytes as text
        content = content.arguments[0]
    if isinstance(content, str):
        content = content.encode("latin-1")
    code = dtype.arguments[0]
    if not re.fullmatch(r"[buif][1248]", code):
        raise _Refused("its array does not hold numbers")
    byte_order = ">" if dtype.state[1] == ">" else "<"
    return np.frombuffer(content, byte_order + code).reshape(shape, order=order)


def decode_frames(data: bytes, name: str) -> np.ndarray:
    """The `[time, h, w]` array in an OpenGait file, which may also be a list of frames."""
    try:
        for opcode, argument, _ in pickletools.genops(data):
            # The unpickler would allocate a table as long as this index.
            if opcode.name.endswith("PUT") and argument is not None and argument > len(data):
                raise _Refused("it asks for more memory than its size explains")
        content = _Unpickler(io.BytesIO(data), encoding="latin-1").load()
        if isinstance(content, list):
            listed = [_array(frame) for frame in content]
            if sum(frame.nbytes for frame in listed) > 16 * len(data):
                raise _Refused("it asks for more memory than its size explains")
            frames = np.stack(listed)
        else:
            frames = _array(content)
        if frames.ndim != 3 or min(frames.shape[1:]) < 8:
            raise _Refused(f"its array has shape {frames.shape}")
    except _Refused as cause:
        raise InputError(
            f"refused {name}: {cause}; an OpenGait file is a plain array [frames, height, width]"
        ) from None
    except (pickle.UnpicklingError, ValueError, TypeError, AttributeError, LookupError) as error:
        raise skips.Unusable(skips.DAMAGED) from error
    return frames
