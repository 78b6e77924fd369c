"""Read the little-endian records of a .traineddata file."""

import struct

import numpy as np

from broadsheet.geometry import Array


class BinaryReader:
    """A sequential reader that raises ValueError on truncated data, so that no size field has to be trusted."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def read_bytes(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._offset:
            raise ValueError(f"it is truncated: cannot read {size} bytes at offset {self._offset} of a component")
        self._offset += size
        return self._data[self._offset - size : self._offset]

    def read_integers(self, struct_format: str) -> tuple[int, ...]:
        little_endian_format = "<" + struct_format
        return struct.unpack(little_endian_format, self.read_bytes(struct.calcsize(little_endian_format)))

    def read_integer(self, struct_format: str = "i") -> int:
        return self.read_integers(struct_format)[0]

    def read_array(self, dtype: str, count: int) -> Array:
        return np.frombuffer(self.read_bytes(count * np.dtype(dtype).itemsize), dtype)

    def read_string(self) -> str:
        """Read UTF-8 text that is prefixed with its length."""
        return self.read_bytes(self.read_integer()).decode(errors="replace")
