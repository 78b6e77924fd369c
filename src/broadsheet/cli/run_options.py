"""Options of the commands that use the runner."""

from pathlib import Path
from typing import Annotated

from typer import Option

InferenceDevice = Annotated[str, Option("--device", help="cpu, or cuda for an NVIDIA GPU.")]
JumpNotes = Annotated[
    Path | None, Option("--jump-notes", help='A file of further notes such as "continued on page 4".', readable=False)
]
Pattern = Annotated[
    str | None, Option("--pattern", help="How paths end, such as '{title}/{date}_{page}'. Groups pages into issues.")
]
Metadata = Annotated[
    Path | None,
    Option("--metadata", help="A CSV file with the columns file, title, date, edition, issue, page.", readable=False),
]
DateFormat = Annotated[str | None, Option("--date-format", help="For ambiguous dates, such as %d/%m/%Y.")]
ForgetMetadata = Annotated[
    bool, Option("--forget-metadata", help="Discard what --pattern and --metadata said in earlier runs.")
]
BaseUrl = Annotated[str, Option("--base-url", help="For IIIF: the URL at which the output directory will be served.")]
ImageUrl = Annotated[
    str, Option("--image-url", help="For IIIF: each page's image service, such as https://host/iiif/{file}.")
]
Timeout = Annotated[float, Option("--timeout", min=0, help="Seconds after which a page fails. 0 means no limit.")]
Shard = Annotated[
    str | None, Option("--shard", metavar="I/N", help="Process every Nth issue, from the Ith. I counts from 1.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
