"""Build the URLs at which results and their images will be published."""

from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import quote, urlsplit

from broadsheet.errors import UsageError
from broadsheet.model import Source

DEFAULT_BASE_URL = "http://localhost:8000"
IMAGE_URL_PLACEHOLDERS = "{name}", "{file}", "{stem}", "{page}"


@dataclass(frozen=True)
class UrlConfig:
    """`base` is the URL of the output directory, and `image` a template for the URL of a page's IIIF image service.

    Either may be empty. The field names are keys in stored JSON.
    """

    base: str = ""
    image: str = ""

    def __post_init__(self) -> None:
        for url in (self.base, self.image):
            if url and not _is_http_url(url):
                raise UsageError(f"{url!r} is not a URL that begins with http:// or https://.")
        if self.image and not any(placeholder in self.image for placeholder in IMAGE_URL_PLACEHOLDERS):
            raise UsageError(f"--image-url needs {{name}}, {{file}}, {{stem}} or {{page}}: {self.image} has none.")

    def fill_missing_from(self, earlier: UrlConfig) -> UrlConfig:
        """Return this configuration, with its empty fields taken from `earlier`."""
        return UrlConfig(self.base or earlier.base, self.image or earlier.image)

    def build_file_url(self, relative_path: str) -> str:
        """Return the URL of a file in the output directory."""
        return f"{_normalize_url(self.base or DEFAULT_BASE_URL)}/{quote(relative_path, errors='surrogateescape')}"

    def build_image_service_url(self, source: Source) -> str:
        scan_path = PurePath(source.path or source.name)
        values = source.name, scan_path.name, scan_path.stem, str(source.number)
        url = self.image
        for placeholder, value in zip(IMAGE_URL_PLACEHOLDERS, values, strict=True):
            url = url.replace(placeholder, quote(value, safe="", errors="surrogateescape"))
        return _normalize_url(url)


def _is_http_url(url: str) -> bool:
    if not url.startswith(("http://", "https://")):
        return False
    # urlsplit raises on brackets that do not enclose an IPv6 address.
    return bool(urlsplit(url.replace("[", "").replace("]", "")).netloc)


def _normalize_url(url: str) -> str:
    """Remove trailing slashes, and percent-encode the characters that a URL cannot hold."""
    return quote(url.rstrip("/"), safe="%/:@!$&'()*+,;=?[]")
