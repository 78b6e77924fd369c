"""Options that several commands take. Each has an explicit name, so that renaming a parameter changes no option."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Lang = Annotated[str, Option("--lang", "-l", help="auto, a code (hye), several (hye+fra), or a .traineddata file.")]
Layout = Annotated[
    str,
    Option("--layout", help="network, rlsa, an .onnx file, or yolo:REGIONS.onnx[,zones=Z.onnx][,separators=S.onnx]"),
]
Engine = Annotated[str, Option("--engine", help="How lines are recognised.")]
Order = Annotated[str, Option("--order", help="How regions are put in order.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Cores to use.  [default: all]")]
Data = Annotated[list[Path], Argument(help="Directories of scans with their PAGE or YOLO labels.")]
Split = Annotated[str, Option("--split", help="Proportions of train/val/test. No newspaper is in two of them.")]
Device = Annotated[str, Option("--device", help="auto, cpu or cuda.")]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]
