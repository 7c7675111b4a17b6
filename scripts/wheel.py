"""Builds the wheel, which holds the command and the Python package. It needs `pip install wheel`.

python3 scripts/wheel.py [--kernmark BINARY] [--out FOLDER]
"""

import argparse
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

METADATA = """Metadata-Version: 2.4
Name: kernmark
Version: {version}
Summary: Verify, time and compare kernels and ONNX models on any vendor's hardware
License-Expression: MIT OR Apache-2.0
License-File: LICENSE-APACHE
License-File: LICENSE-MIT
Requires-Python: >=3.10
"""

WHEEL = """Wheel-Version: 1.0
Generator: kernmark
Root-Is-Purelib: false
Tag: py3-none-{platform}
"""


def built() -> Path:
    subprocess.run(["cargo", "build", "--release", "--workspace", "--locked"], cwd=ROOT, check=True)
    return ROOT / "target/release/kernmark"


def lay_out(folder: Path, binary: Path) -> None:
    version = subprocess.check_output([binary, "--version"], text=True).split()[-1]
    package = ROOT / "backend-python/python/kernmark"
    shutil.copytree(package, folder / "kernmark", ignore=shutil.ignore_patterns("__pycache__"))

    scripts = folder / f"kernmark-{version}.data/scripts"
    scripts.mkdir(parents=True)
    subprocess.run(["strip", "-o", scripts / "kernmark", binary], check=True)

    info = folder / f"kernmark-{version}.dist-info"
    (info / "licenses").mkdir(parents=True)
    for licence in ROOT.glob("LICENSE-*"):
        shutil.copy(licence, info / "licenses")
    (info / "METADATA").write_text(METADATA.format(version=version))
    # The binary needs a C library at least as new as this machine's.
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"manylinux_{glibc}_{platform.machine()}" if glibc else f"linux_{platform.machine()}"
    (info / "WHEEL").write_text(WHEEL.format(platform=tag))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernmark", type=Path, help="a binary that is built already")
    parser.add_argument("--out", type=Path, default=ROOT / "target/wheels")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder), args.kernmark.resolve() if args.kernmark else built())
        pack = [sys.executable, "-m", "wheel", "pack", folder, "--dest-dir", args.out.resolve()]
        subprocess.run(pack, cwd=folder, check=True)


if __name__ == "__main__":
    main()
