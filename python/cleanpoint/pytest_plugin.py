"""The fixture `cleanpoint`. pytest loads this module through the wheel's entry point."""

import pytest

from .cluster import Cleanpoint


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cleanpoint")
    group.addoption(
        "--cleanpoint-bootstrap-server",
        metavar="HOST:PORT",
        help="the brokers of the fixture `cleanpoint` (default: CLEANPOINT_BOOTSTRAP_SERVER)",
    )
    group.addoption(
        "--cleanpoint-command-config",
        metavar="FILE",
        help="its client settings (default: CLEANPOINT_COMMAND_CONFIG)",
    )


@pytest.fixture(scope="session")
def cleanpoint(pytestconfig: pytest.Config) -> Cleanpoint:
    """Runs `check`, `verify` and `compact`, and fails the test with the report if one does not pass."""
    return Cleanpoint(
        pytestconfig.getoption("cleanpoint_bootstrap_server"),
        pytestconfig.getoption("cleanpoint_command_config"),
    )
