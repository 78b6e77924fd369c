"""Define the input and the output channels of the layout network, for both training and inference.

The input is a view whose body letters are `VIEW_LETTER_HEIGHT` pixels tall. It has shape (batch, 1, height, width),
with 1 for foreground and 0 for background. The output has `CHANNEL_COUNT` values for each cell, a square of
`CELL_SIZE` pixels. The values are logits unless stated otherwise.

The line mask is a narrow band above each baseline, so the masks of adjacent lines never touch.
"""

from broadsheet.model import Kind

VIEW_LETTER_HEIGHT = 7
CELL_SIZE = 4
INPUT_SIZE_MULTIPLE = 64
"""The height and the width of the input must be multiples of this."""

LINE_MASK_CHANNELS = slice(0, CELL_SIZE)
"""For each pixel row of the cell, whether it is in the line mask."""
REGION_START_CHANNEL = LINE_MASK_CHANNELS.stop
"""Whether the line is the first of a region."""
ASCENT_CHANNEL = REGION_START_CHANNEL + 1
"""The value of log(ascent / VIEW_LETTER_HEIGHT)."""
DESCENT_CHANNEL = ASCENT_CHANNEL + 1
"""The value of descent / ascent."""
HORIZONTAL_SEPARATOR_CHANNEL = DESCENT_CHANNEL + 1
VERTICAL_SEPARATOR_CHANNEL = HORIZONTAL_SEPARATOR_CHANNEL + 1
ZONE_CHANNEL = VERTICAL_SEPARATOR_CHANNEL + 1
"""Whether the cell is in the interior of a zone."""
CELL_KINDS = (None, *Kind)
"""The classes of `KIND_CHANNELS`, in order. None is the background."""
KIND_CHANNELS = slice(ZONE_CHANNEL + 1, ZONE_CHANNEL + 1 + len(CELL_KINDS))
CHANNEL_COUNT = KIND_CHANNELS.stop

# The edges of the line mask, measured upward from the baseline and inward from the ends of the line.
LINE_MASK_TOP_ASCENTS = 0.65
LINE_MASK_BOTTOM_ASCENTS = 0.1
LINE_MASK_INSET_ASCENTS = 0.25
LINE_END_PIXELS = 4 * VIEW_LETTER_HEIGHT
"""`REGION_START_CHANNEL` is trained within this distance of a line's ends, where indents and short lines show."""
