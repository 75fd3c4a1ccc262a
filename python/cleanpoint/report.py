"""What a command printed, and the two ways in which it fails a test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    """The exit status and the output of one command."""

    status: int
    stdout: str
    stderr: str

    def __str__(self) -> str:
        return "\n".join(text.rstrip() for text in (self.stdout, self.stderr) if text.strip())


class Failed(AssertionError):
    """Exit status 1: an assertion did not pass, or a finding is too severe."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class CouldNotRun(RuntimeError):
    """Any other failure. It is no `Failed`, so a test that expects a fault cannot pass on a dead broker."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
