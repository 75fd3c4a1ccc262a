"""The installed wheel against a real broker. scripts/test-wheel sets up both."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import pytest
from cleanpoint import Cleanpoint, CouldNotRun, Failed, find_binary
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic  # type: ignore[attr-defined]

pytest_plugins = ["pytester"]

BOOTSTRAP = os.environ["CLEANPOINT_BOOTSTRAP_SERVER"]
ADMIN = AdminClient({"bootstrap.servers": BOOTSTRAP})
PATIENCE_SECONDS = 120


def create(*writes: tuple[bytes, bytes | None], settings: dict[str, str] | None = None) -> str:
    topic = f"python-{uuid4().hex}"
    config = {"cleanup.policy": "compact"} | (settings or {})
    ADMIN.create_topics([NewTopic(topic, 1, config=config)])[topic].result(PATIENCE_SECONDS)
    producer = Producer({"bootstrap.servers": BOOTSTRAP, "enable.idempotence": True})
    for key, value in writes:
        producer.produce(topic, key=key, value=value)
    assert producer.flush(PATIENCE_SECONDS) == 0
    return topic


def setting(topic: str, name: str) -> str:
    (answer,) = ADMIN.describe_configs([ConfigResource("topic", topic)]).values()
    return str(answer.result(PATIENCE_SECONDS)[name].value)


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def topic() -> str:
    return create((b"alice", b"free"), (b"bob", b"free"), (b"alice", b"paid"), (b"bob", None))


def test_the_binary_is_the_one_that_came_with_the_package() -> None:
    assert find_binary().is_relative_to(Path(sys.prefix).resolve())
    shown = subprocess.check_output([find_binary(), "--version"], text=True)
    assert shown == f"cleanpoint {version('cleanpoint')}\n"


def test_verify_fails_until_the_topic_is_compacted(cleanpoint: Cleanpoint, topic: str) -> None:
    assert "active-segment" in cleanpoint.check(topic).stdout
    with pytest.raises(Failed, match="active-segment"):
        cleanpoint.verify(topic, compacted=True, expect={"alice": "paid"})
    with pytest.raises(Failed, match="bob"):
        cleanpoint.verify(topic, absent=["bob"])
    cleanpoint.compact(topic, wait="2m")
    cleanpoint.verify(topic, compacted=True, expect={"alice": "paid", "bob": None}, absent=["bob"])


def test_a_nudge_closes_the_segment(cleanpoint: Cleanpoint) -> None:
    topic = create((b"a", b"1"), (b"a", b"2"), settings={"max.compaction.lag.ms": "500"})
    cleanpoint.verify(topic, wait="2m", nudge=True)


def test_check_fails_at_the_severity_that_is_given(cleanpoint: Cleanpoint) -> None:
    topic = create((b"alice", b"free"), (b"alice", b"null"))
    cleanpoint.check(topic)
    with pytest.raises(Failed, match="fake-tombstone"):
        cleanpoint.check(topic, fail_on="warning")


def test_bytes_and_text_arrive_unchanged(cleanpoint: Cleanpoint) -> None:
    topic = create((b"\xff\x00", b"\xfe"), ('zoë "\n'.encode(), b""))
    state: dict[str | bytes, str | bytes] = {b"\xff\x00": b"\xfe", 'zoë "\n': ""}
    cleanpoint.verify(topic, expect=state)
    with pytest.raises(Failed, match="wrong-value"):
        cleanpoint.verify(topic, "--subset", expect={b"\xff\x00": b"\xfd"})
    with pytest.raises(Failed):
        cleanpoint.verify(topic, absent=[b"\xff\x00"])


def test_a_path_is_read_as_an_input_file(cleanpoint: Cleanpoint, topic: str, tmp_path: Path) -> None:
    (tmp_path / "state.csv").write_text("key,value\nalice,paid\n")
    (tmp_path / "erased.txt").write_text("alice\n")
    cleanpoint.verify(topic, expect=tmp_path / "state.csv")
    with pytest.raises(Failed, match="alice"):
        cleanpoint.verify(topic, absent=tmp_path / "erased.txt")


def test_a_mistake_is_neither_a_pass_nor_a_failed_assertion(cleanpoint: Cleanpoint, topic: str) -> None:
    with pytest.raises(CouldNotRun, match="--no-such-topic"):
        cleanpoint.check("--no-such-topic")
    with pytest.raises(CouldNotRun, match="absent.jsonl"):
        cleanpoint.verify(topic, absent=[])
    with pytest.raises(TypeError, match="list of keys"):
        cleanpoint.verify(topic, absent="alice")


def test_pytest_shows_the_report_and_none_of_our_frames(
    pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch, topic: str
) -> None:
    monkeypatch.delenv("CLEANPOINT_BOOTSTRAP_SERVER")
    pytester.makepyfile(f"def test_it(cleanpoint): cleanpoint.verify({topic!r}, expect={{'alice': 'free'}})")
    result = pytester.runpytest_subprocess(f"--cleanpoint-bootstrap-server={BOOTSTRAP}")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *wrong-value*", "E *alice*"])
    result.stdout.no_fnmatch_line("*cluster.py*")


def test_an_interrupted_compact_puts_the_settings_back(topic: str) -> None:
    before = setting(topic, "segment.ms")
    script = f"import cleanpoint; cleanpoint.Cleanpoint().compact({topic!r})"
    with subprocess.Popen([sys.executable, "-c", script], preexec_fn=hear_interrupts) as process:
        eventually(lambda: setting(topic, "segment.ms") != before)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    eventually(lambda: setting(topic, "segment.ms") == before)


def hear_interrupts() -> None:
    """A shell starts a background job with SIGINT ignored, and Python would leave it so."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
