"""Report a missing extra with the command that installs it."""

import re
import shlex
import sys
from importlib.util import find_spec

from broadsheet.errors import MissingDependencyError


def create_missing_extra_error(extra: str, feature: str) -> MissingDependencyError:
    """Return the error that says that `feature` needs `extra`, with the command that installs it.

    The command works from any directory, however Broadsheet was installed. It names the extra's packages directly,
    because Broadsheet is not on PyPI, where a third party could register its name.
    """
    from importlib.metadata import requires

    requirements = (line.partition(";") for line in requires("broadsheet") or ())
    packages = [package.strip() for package, _, marker in requirements if re.search(f"extra == .{extra}.", marker)]
    if find_spec("pip") is not None:
        installer = [sys.executable, "-m", "pip", "install"]
    else:
        installer = ["uv", "pip", "install", "-p", sys.executable]
    command = shlex.join([*installer, *packages])
    return MissingDependencyError(f"{feature} needs the extra [{extra}]. Install it with: {command}")


def require_torch() -> None:
    if not find_spec("torch"):
        raise create_missing_extra_error("train", "Training")
