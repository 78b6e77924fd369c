"""Format rows of evaluation metrics as a table."""

from collections.abc import Mapping, Sequence

LABEL_COLUMNS = ("set", "from", "engine", "order", "model", "page")
METRIC_COLUMNS = (
    "missed", "tau", "footrule", "breaks", "article_f1", "issue_tau", "issue_footrule", "jump_precision", "jump_recall",
    "cer", "similarity", "page_cer", "ms_a_page", "calls", "cached", "tokens", "fallbacks", "seconds",
)  # fmt: skip
DECIMALS_BY_COLUMN = {"ms_a_page": 0, "calls": 0, "cached": 0, "tokens": 0, "fallbacks": 0, "seconds": 1}
DEFAULT_DECIMALS = 3


def format_table(rows: Sequence[Mapping[str, str | float]]) -> str:
    """Return a Markdown table, padded so that it is readable as plain text. Empty and unknown columns are omitted."""
    columns = [column for column in LABEL_COLUMNS if any(row.get(column) for row in rows)]
    columns += [column for column in METRIC_COLUMNS if any(column in row for row in rows)]
    body = [[_format_cell(column, row.get(column, "")) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(columns, *body, strict=True)]
    header_separator = ["-" * width for width in widths]
    return "\n".join(_format_row(cells, widths) for cells in [columns, header_separator, *body])


def _format_cell(column: str, value: str | float) -> str:
    if isinstance(value, str):
        return value.replace("|", "\\|")
    return f"{value:.{DECIMALS_BY_COLUMN.get(column, DEFAULT_DECIMALS)}f}"


def _format_row(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded_cells = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
    return f"| {' | '.join(padded_cells)} |"
