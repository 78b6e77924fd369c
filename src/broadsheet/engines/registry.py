"""Look up engines by name. An engine's module and SDK are imported only when its reader is created."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from broadsheet.errors import MissingDependencyError, check_choice
from broadsheet.outside.config import RemoteConfig
from broadsheet.utils.optional_dependencies import create_missing_extra_error

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from broadsheet.engines.base import PageReader
    from broadsheet.engines.word_box_engine import WordBoxEngine

LOCAL_ENGINE = "lstm"
CLOUD_ENGINES = ("google-vision", "textract")
CHAT_ENGINES = ("eclair", "vlm")
"""The models on an OpenAI-compatible server, which supply reading order as well as text."""
BUILT_IN_ENGINES = (LOCAL_ENGINE, "tesseract", *CLOUD_ENGINES, *CHAT_ENGINES)
ENTRY_POINT_GROUP = "broadsheet.engines"

type EngineFactory = Callable[[RemoteConfig], WordBoxEngine]


def validate_engine_name(name: str) -> None:
    """Raise `UsageError` unless `name` is a built-in engine or an installed plug-in."""
    if name not in BUILT_IN_ENGINES:  # Searching for entry points is slow.
        check_choice("engine", name, [*BUILT_IN_ENGINES, *_find_plugins()])


def create_reader(name: str, lang: str, remote_config: RemoteConfig, thread_count: int = 1) -> PageReader:
    """Return the reader for the engine `name`, which must not be the local engine."""
    match name:
        case "tesseract":
            from broadsheet.engines.tesseract import TesseractReader

            return TesseractReader(lang, remote_config, thread_count)
        case "eclair":
            from broadsheet.engines.eclair import EclairReader

            return EclairReader(remote_config)
        case "vlm":
            from broadsheet.engines.vlm import VlmReader

            return VlmReader(remote_config)
        case _:
            from broadsheet.engines.word_box_engine import WordBoxReader

            create_engine = _import_cloud_engine(name) if name in CLOUD_ENGINES else _import_plugin(name)
            return WordBoxReader(name, create_engine(remote_config), lang, remote_config)


def _import_cloud_engine(name: str) -> EngineFactory:
    try:
        if name == "textract":
            from broadsheet.engines.textract import TextractEngine

            return TextractEngine
        from broadsheet.engines.google_vision import GoogleVisionEngine

        return GoogleVisionEngine
    except (ImportError, AttributeError, KeyError) as error:
        raise create_missing_extra_error("cloud", f"--engine {name}") from error


def _import_plugin(name: str) -> EngineFactory:
    try:
        return _find_plugins()[name].load()
    except (ImportError, AttributeError, KeyError) as error:
        raise MissingDependencyError(f"The plug-in for --engine {name} cannot be loaded ({error})") from error


def _find_plugins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {entry_point.name: entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}
