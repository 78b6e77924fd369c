"""Named access to the four edges of an array of boxes."""

from typing import NamedTuple

from broadsheet.geometry import Array


class BoxEdges(NamedTuple):
    """Each edge is an array with one value per box."""

    left: Array
    top: Array
    right: Array
    bottom: Array

    @classmethod
    def from_boxes(cls, boxes: Array) -> BoxEdges:
        """Return views of the columns of `boxes`, shape (n, 4)."""
        return cls(boxes[:, 0], boxes[:, 1], boxes[:, 2], boxes[:, 3])

    @property
    def width(self) -> Array:
        return self.right - self.left

    @property
    def height(self) -> Array:
        return self.bottom - self.top
