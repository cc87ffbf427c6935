"""The quick start's footage: PETS 2009 S2L1 (Ferryman and Shahrokni), which OpenCV ships as vtest.avi."""

import logging
import tarfile
from pathlib import Path

from stages.cache import cached, download, sha256
from stages.errors import ReidError

log = logging.getLogger(__name__)

CHECKSUM = "45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf"
SOURCES = (
    "https://raw.githubusercontent.com/opencv/opencv/4.6.0/samples/data/vtest.avi",
    "https://deb.debian.org/debian/pool/main/o/opencv/opencv-doc_4.6.0+dfsg-12_all.deb",
    "http://deb.debian.org/debian/pool/main/o/opencv/opencv-doc_4.6.0+dfsg-12_all.deb",
)
SETTINGS = """\
# One view cut into two cameras. People vanish in the gap between them and come out on the other side.
# The true date is unknown; a common start is what gives travel times.
cameras:
  west:
    source: vtest.avi
    crop: [0, 0, 0.4583, 1]
    start_time: 2009-01-01 12:00
    zones: {far-end: [[0, 0.25], [0.15, 0.25], [0.15, 0.55], [0, 0.55]]}
  east: {source: vtest.avi, crop: [0.5417, 0, 1, 1], start_time: 2009-01-01 12:00}
rules:
  right-across: {route: [east, west/far-end], within: 1m}
  loitering: {dwells: site, for: 45s}
"""
_AR_MAGIC_BYTES, _AR_HEADER_BYTES = 8, 60


def demo_footage() -> Path:
    return cached("vtest.avi", _obtain)


def _obtain(path: Path) -> None:
    reasons = []
    for url in SOURCES:
        log.info("Downloading the footage from %s", url)
        try:
            download(url, path, timeout=8)
            if url.endswith(".deb"):
                path.write_bytes(_from_debian_package(path))
            if sha256(path) == CHECKSUM:
                return
            reasons.append("wrong checksum")
        except (OSError, ValueError, tarfile.TarError) as error:
            reasons.append(str(error))
    raise ReidError(f"Cannot download vtest.avi ({'; '.join(reasons)}).")


def _from_debian_package(package: Path) -> bytes:
    """A .deb is an `ar` archive, whose member data.tar.xz holds the files."""
    with package.open("rb") as file:
        file.seek(_AR_MAGIC_BYTES)
        while not (header := file.read(_AR_HEADER_BYTES)).startswith(b"data.tar"):
            size = int(header[48:58])
            file.seek(size + size % 2, 1)
        with tarfile.open(fileobj=file, mode="r|*") as files:
            for member in files:
                if member.name.endswith("/vtest.avi") and (content := files.extractfile(member)):
                    return content.read()
    raise ValueError("the package holds no vtest.avi")
