"""Installs the project into .venv, once, and then runs the demo or the tests.

python3 quickstart.py demo [options of `reid demo`]
python3 quickstart.py test [options of pytest]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
COMMANDS = {"demo": [PROGRAMS / "reid", "demo"], "test": [PROGRAMS / "pytest", "--rootdir", ROOT]}


def install():
    stamp, wanted = ENVIRONMENT / "installed.toml", (ROOT / "pyproject.toml").read_bytes()
    if stamp.is_file() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. With PyTorch this is up to 7 GB and takes minutes.", flush=True)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, "--editable", ".[dev]"], cwd=ROOT, check=True)
    # TrackEval's own requirements would put a second OpenCV, which needs libGL, over ours.
    subprocess.run([*pip, "--no-deps", "trackeval", "pycocotools", "tabulate"], check=True)
    stamp.write_bytes(wanted)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        return "reid-pipeline needs Python 3.11 or newer."
    if not arguments or arguments[0] not in COMMANDS:
        return __doc__
    try:
        install()
    except subprocess.CalledProcessError:
        return "The installation failed; the reason is above."
    folder = ROOT if arguments[0] == "test" else None
    return subprocess.call([*COMMANDS[arguments[0]], *arguments[1:]], cwd=folder)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
