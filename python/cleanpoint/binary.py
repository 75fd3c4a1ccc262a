"""Where the wheel's binary was installed."""

from importlib.metadata import distribution
from pathlib import Path


def find_binary() -> Path:
    """The binary that came with this package, whether or not its directory is on the path."""
    installed = distribution("cleanpoint")
    for file in installed.files or []:
        path = Path(str(installed.locate_file(file))).resolve()
        if file.name == "cleanpoint" and path.is_file():
            return path
    raise FileNotFoundError("the cleanpoint package has lost its binary; install the package again")
