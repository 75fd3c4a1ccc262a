"""Runs the cleanpoint binary from a test. With pytest, ask for the fixture `cleanpoint`."""

from .binary import find_binary
from .cluster import Cleanpoint
from .report import CouldNotRun, Failed, Report

__all__ = ["Cleanpoint", "CouldNotRun", "Failed", "Report", "find_binary"]
