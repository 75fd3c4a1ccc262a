"""The commands, as methods that raise unless the command passes."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from . import lines
from .binary import find_binary
from .lines import Data
from .report import CouldNotRun, Failed, Report

# The keys of a Mapping are invariant, so a dict[str, str] would not pass for a Mapping[Data, Data].
State = Mapping[str, Data | None] | Mapping[bytes, Data | None] | Mapping[Data, Data | None]


@dataclass(frozen=True)
class Cleanpoint:
    """One cluster. A setting that is left out comes from the binary's own CLEANPOINT_ variable.

    Each method takes further flags of its command after the topic, such as `"--replicas=all"`.
    """

    bootstrap_server: str | None = None
    command_config: str | os.PathLike[str] | None = None

    def check(self, topic: str, *flags: str, fail_on: Literal["warning", "error"] = "error") -> Report:
        """Asserts that the topic has no finding of this severity or worse."""
        __tracebackhide__ = True
        return self._run("check", topic, f"--fail-on={fail_on}", *flags)

    def verify(
        self,
        topic: str,
        *flags: str,
        compacted: bool = False,
        expect: State | Path | None = None,
        absent: Iterable[Data] | Path | None = None,
        wait: str | None = None,
        nudge: bool = False,
    ) -> Report:
        """Asserts any mix of `compacted`, `expect` and `absent`. With none of them, `compacted` is meant.

        `expect` gives each key its latest value, or None if it is deleted. `wait` is a span such as "60s".
        """
        __tracebackhide__ = True
        switches = [flag for flag, is_on in [("--compacted", compacted), ("--nudge", nudge)] if is_on]
        with TemporaryDirectory(prefix="cleanpoint-") as directory:
            if expect is not None and not isinstance(expect, Path):
                expect = _write(Path(directory, "expect.jsonl"), lines.of_state(expect.items()))
            if absent is not None and not isinstance(absent, Path):
                absent = _write(Path(directory, "absent.jsonl"), lines.of_keys(absent))
            options = _options(expect=expect, absent=absent, wait=wait)
            return self._run("verify", topic, *switches, *options, *flags)

    def compact(self, topic: str, *flags: str, wait: str | None = None) -> Report:
        """Compacts the topic now, and puts its settings back. This is `compact --execute`, so it writes."""
        __tracebackhide__ = True
        return self._run("compact", topic, "--execute", *_options(wait=wait), *flags)

    def _run(self, command: str, topic: str, *flags: str) -> Report:
        __tracebackhide__ = True
        options = _options(bootstrap_server=self.bootstrap_server, command_config=self.command_config)
        with subprocess.Popen(
            [find_binary(), command, f"--topic={topic}", *options, *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                stdout, stderr = process.communicate()
            except BaseException:
                # subprocess.run would send SIGKILL, and `compact` could not put the topic's settings back.
                process.terminate()
                process.communicate()
                raise
        report = Report(process.returncode, stdout, stderr)
        if report.status == 1:
            raise Failed(report)
        if report.status != 0:
            raise CouldNotRun(report)
        return report


def _options(**values: str | os.PathLike[str] | None) -> list[str]:
    """Each is one word, so that a value that starts with a hyphen is not read as a flag."""
    given = {name.replace("_", "-"): value for name, value in values.items() if value is not None}
    return [f"--{name}={os.fspath(value)}" for name, value in given.items()]


def _write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path
