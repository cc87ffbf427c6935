"""Installs the project into .venv, once, and then runs the demo or the tests.

python3 quickstart.py install
python3 quickstart.py demo [options of `reid demo`]
python3 quickstart.py test [options of pytest]
"""

import os
import shutil
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
COMMANDS = {
    "install": [PROGRAMS / "reid", "--version"],
    "demo": [PROGRAMS / "reid", "demo"],
    "test": [PROGRAMS / "pytest", "--rootdir", ROOT],
}
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


def cpu_build_suits():
    """On Linux, PyPI's PyTorch brings 4 GB of CUDA with it."""
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return False
    try:
        urllib.request.urlopen(f"{CPU_BUILDS}/torch/", timeout=5).close()
    except OSError:
        print("PyTorch's CPU build cannot be reached, so the larger one from PyPI is used.", flush=True)
        return False
    return True


def install(testing):
    stamp = ENVIRONMENT / ("installed-for-tests" if testing else "installed")
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    if stamp.is_file() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. This takes minutes.", flush=True)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    if cpu_build_suits():
        # Their own requirements come from PyPI below, as does PyTorch itself if this fails.
        subprocess.call([*pip, "--no-deps", "--index-url", CPU_BUILDS, "torch", "torchvision"])
    subprocess.run([*pip, "--editable", ".[dev]" if testing else "."], cwd=ROOT, check=True)
    if testing:
        # TrackEval's own requirements would put a second OpenCV, which needs libGL, over ours.
        subprocess.run([*pip, "--no-deps", "trackeval", "pycocotools", "tabulate"], check=True)
    for each in {stamp, ENVIRONMENT / "installed"}:
        each.write_bytes(wanted)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        return "reid-pipeline needs Python 3.11 or newer."
    if not arguments or arguments[0] not in COMMANDS:
        return __doc__
    try:
        install(testing=arguments[0] == "test")
    except subprocess.CalledProcessError:
        return "The installation failed; the reason is above."
    folder = ROOT if arguments[0] == "test" else None
    return subprocess.call([*COMMANDS[arguments[0]], *arguments[1:]], cwd=folder)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
