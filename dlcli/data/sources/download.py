"""Files behind https URLs, fetched once into the user's cache."""

import string
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath

import urllib3
from urllib3.exceptions import HTTPError, ProtocolError, ReadTimeoutError, SSLError

from dlcli import cache
from dlcli.errors import InputError
from dlcli.events import log, progress

TIMEOUT = 60  # seconds of silence
MAX_REDIRECTS = 10
BODY_ATTEMPTS = 3
BLOCK_BYTES = 1 << 20
RETRY = urllib3.Retry(
    total=4,
    connect=2,
    read=2,
    other=0,  # a bad certificate stays bad
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    retry_after_max=30,
    raise_on_status=False,
)


def fetch(url: str) -> Path:
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError as error:
        raise InputError(f"{url}: this is no valid URL ({error}).") from error
    if parts.scheme != "https":
        raise InputError(f"{url}: only https URLs are read. Download the file, and give its path.")
    suffix = "".join(suffix for suffix in PurePosixPath(parts.path).suffixes[-2:] if suffix[1:].isalnum())
    if path := cache.find(url, suffix):
        return path
    unchecked = (url, "unchecked")  # a download that may have been cut only stands in when a new one fails
    with cache.draft(suffix) as draft:
        try:
            is_whole = _save(url, draft)
        except (HTTPError, OSError) as error:
            cause = getattr(error, "reason", None) or error
            if path := cache.find(unchecked, suffix):
                log.warning(f"Cannot download {url} again ({cause}), so the last download is used")
                return path
            raise InputError(f"Cannot download {url}: {cause}.") from error
        if not is_whole:
            log.info(f"{url}: the server gives no length, so a cut would not show. It is downloaded anew each time")
        return cache.store(draft, url if is_whole else unchecked, suffix)


def _save(url: str, path: Path) -> bool:
    """Whether the server marked the end of the file, so that it is known to be whole."""
    for _ in range(BODY_ATTEMPTS):
        with _response(url) as response:
            has_end = response.length_remaining is not None or response.chunked
            try:
                _copy(response, path)
            except (ProtocolError, ReadTimeoutError, SSLError):
                problem = "the connection broke before the end of the file"
                continue
        if path.stat().st_size:
            return has_end
        problem = "the server sent an empty file"
    raise HTTPError(problem)


def _copy(response: urllib3.HTTPResponse, path: Path) -> None:
    # Gzip stays as it is: the readers look through it, and unlike urllib3 they notice where it is cut.
    decodes = "gzip" not in response.headers.get("Content-Encoding", "").lower()
    with path.open("wb") as file, progress("Downloading", response.length_remaining) as advance:
        for block in response.stream(BLOCK_BYTES, decode_content=decodes):
            advance(file.write(block))


def _response(url: str) -> urllib3.HTTPResponse:
    """Redirects are followed here, so that none leaves https and each host gets its own proxy setting."""
    address = url
    for _ in range(MAX_REDIRECTS + 1):
        response = _pool(address).request(
            "GET", address, preload_content=False, redirect=False, retries=RETRY, timeout=TIMEOUT
        )
        assert isinstance(response, urllib3.HTTPResponse)
        is_page = response.headers.get("Content-Type", "").lower().startswith("text/html")
        if response.status == 200 and not is_page:
            return response
        response.close()
        if response.status == 200:
            raise InputError(f"{url} leads to a web page. Give the address of the raw file.")
        location = response.get_redirect_location()
        if not location:
            raise HTTPError(f"the server answered {response.status} {response.reason}")
        # Headers arrive as Latin-1, so this keeps the bytes that the server sent.
        address = urllib.parse.urljoin(address, urllib.parse.quote(location, string.punctuation, "latin-1"))
        if not address.lower().startswith("https:"):
            raise InputError(f"{url} leads to {address}, which is not https. Download the file, and give its path.")
    raise HTTPError("there are too many redirects")


def _pool(url: str) -> urllib3.PoolManager:
    """With the system's certificates and proxy settings, which SSL_CERT_FILE, https_proxy and no_proxy override."""
    proxy = urllib.request.getproxies().get("https")
    if not proxy or urllib.request.proxy_bypass(urllib3.util.parse_url(url).netloc or ""):
        return urllib3.PoolManager()
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib.parse.unquote(address.auth) if address.auth else None
    return urllib3.ProxyManager(address.url, proxy_headers=urllib3.make_headers(proxy_basic_auth=login))
