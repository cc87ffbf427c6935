import hashlib
import io
import json
import tarfile

import pytest

from pipeline.runtime import demo
from stages.detection import choice
from stages.errors import InputError, ReidError
from tests.support.web import served


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setenv("REID_CACHE", str(tmp_path / "cache"))
    with served(tmp_path) as url:
        monkeypatch.setattr(choice, "ULTRALYTICS_DOWNLOADS", url)
        monkeypatch.setattr(choice, "ULTRALYTICS_RELEASE", f"{url}/release")
        yield url


@pytest.fixture
def chosen(web, monkeypatch):
    """What `load_detector` would load."""
    monkeypatch.setattr(choice, "load_yolo", lambda path, compute: path)
    monkeypatch.setattr(choice, "hub_folder", lambda name, models: choice.Path(name))
    return lambda *arguments: choice.load_detector(*arguments).name


def publish(folder, content=b"weights"):
    (folder / "yolo11n-seg.pt").write_bytes(content)
    asset = {"name": "yolo11n-seg.pt", "digest": f"sha256:{hashlib.sha256(b'weights').hexdigest()}"}
    (folder / "release").write_text(json.dumps({"assets": [asset]}))


def test_auto_downloads_yolo_once(tmp_path, chosen):
    publish(tmp_path)
    assert chosen("auto") == "yolo11n-seg.pt"
    (tmp_path / "yolo11n-seg.pt").unlink()
    assert chosen("auto") == "yolo11n-seg.pt"


def test_auto_falls_back_says_why_and_tries_again_the_next_time(tmp_path, chosen, monkeypatch):
    told = []
    monkeypatch.setattr(choice.log, "warning", lambda text, *values: told.append(text % values))
    assert chosen("auto") == "detr-resnet-50" and "404" in told[0] and "facebook/detr-resnet-50" in told[0]
    publish(tmp_path, b"a proxy's page")
    assert chosen("auto") == "detr-resnet-50" and "SHA-256" in told[1]
    publish(tmp_path)
    assert chosen("auto") == "yolo11n-seg.pt"


def test_a_named_detector_never_falls_back(chosen):
    with pytest.raises(ReidError, match=r"yolo11s-seg\.pt"):
        chosen("yolo11s-seg")
    with pytest.raises(InputError, match="no detector"):
        chosen("weights/mine.pt")


def debian_package(path, footage):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as files:
        member = tarfile.TarInfo("./usr/share/doc/examples/data/vtest.avi")
        member.size = len(footage)
        files.addfile(member, io.BytesIO(footage))
    members = {"debian-binary": b"2.0\n", "control.tar.xz": b"odd", "data.tar.xz": data.getvalue()}
    parts = [
        f"{name:48}{len(body):<10}`\n".encode() + body + b"\n" * (len(body) % 2)
        for name, body in members.items()
    ]
    path.write_bytes(b"!<arch>\n" + b"".join(parts))


def test_the_demo_takes_the_first_source_with_the_right_checksum(tmp_path, web, monkeypatch):
    (tmp_path / "wrong.avi").write_bytes(b"tampered")
    debian_package(tmp_path / "doc.deb", b"footage")
    monkeypatch.setattr(demo, "CHECKSUM", hashlib.sha256(b"footage").hexdigest())
    monkeypatch.setattr(demo, "SOURCES", (f"{web}/missing.avi", f"{web}/wrong.avi"))
    with pytest.raises(ReidError, match=r"404.*wrong checksum"):
        demo.demo_footage()
    monkeypatch.setattr(demo, "SOURCES", (*demo.SOURCES, f"{web}/doc.deb"))
    assert demo.demo_footage().read_bytes() == b"footage"
