"""Trusting a private authority beside the public ones, in every client and child process."""

import atexit
import contextlib
import functools
import os
import re
import ssl
import tempfile
import threading
import time
from collections.abc import MutableMapping
from pathlib import Path

import certifi

from signoff.errors import Invalid

_CERTIFICATE = re.compile("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_TOUCH_SECONDS = 3600


def trust_private_authority(variables: MutableMapping[str, str] = os.environ) -> None:
    """Add the public authorities to those in `SSL_CERT_FILE`, and name the result to all clients.

    httpx would trust that file alone, and Apprise's `requests` reads another variable.
    """
    if not (named := variables.get("SSL_CERT_FILE")):
        return
    try:
        private = _read_certificates(named)
    except OSError as error:
        raise Invalid(
            f"SSL_CERT_FILE names {named}, which cannot be read: {error.strerror}."
        ) from None
    if not private:
        raise Invalid(f"SSL_CERT_FILE names {named}, which holds no certificate. Save it as PEM.")
    if Path(also := variables.get("REQUESTS_CA_BUNDLE", "")).is_file():
        private += _read_certificates(also)
    variables["SSL_CERT_FILE"] = variables["REQUESTS_CA_BUNDLE"] = _write_bundle(private)


def _read_certificates(path: str) -> tuple[str, ...]:
    return tuple(_CERTIFICATE.findall(Path(path).read_text("ascii", "ignore")))


@functools.cache
def _write_bundle(private: tuple[str, ...]) -> str:
    """Write these and the public certificates to a file that lasts as long as this process.

    Returns its path.
    """
    handle, name = tempfile.mkstemp(".pem", "signoff-")
    atexit.register(Path(name).unlink, missing_ok=True)
    with os.fdopen(handle, "w") as file:
        file.write("\n".join(dict.fromkeys(private + _read_certificates(certifi.where()))))
    try:
        ssl.create_default_context(cafile=name)
    except ssl.SSLError:
        raise Invalid("SSL_CERT_FILE holds a damaged certificate. Save it again, as PEM.") from None
    threading.Thread(target=_touch_periodically, args=[name], daemon=True).start()
    return name


def _touch_periodically(path: str) -> None:
    """Keep the file's modification time fresh.

    Systems delete temporary files that look unused, and a watcher may be quiet for weeks.
    """
    while True:
        time.sleep(_TOUCH_SECONDS)
        with contextlib.suppress(OSError):
            os.utime(path)
