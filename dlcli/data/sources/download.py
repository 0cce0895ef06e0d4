"""Files behind https URLs, fetched once into the user's cache."""

import http.client
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath

from dlcli import cache
from dlcli.errors import InputError
from dlcli.events import progress


def fetch(url: str) -> Path:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme != "https":
        raise InputError(f"{url}: only https URLs are read. Download the file, and give its path.")
    suffix = "".join(suffix for suffix in PurePosixPath(parts.path).suffixes[-2:] if suffix[1:].isalnum())
    return cache.entry(url, suffix, lambda path: _save(url, path))


def _save(url: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
            if not response.url.startswith("https:") or response.headers.get_content_type() == "text/html":
                raise InputError(f"{url} leads to a web page or leaves https. Give the address of the raw file.")
            with progress("Downloading", response.length) as advance:
                while block := response.read(1 << 20):
                    advance(file.write(block))
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url}: {error!s}.") from error
