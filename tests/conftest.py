"""Fixtures that every test may use. A test that takes `backend`, or anything built on it, runs on both backends."""

import gc
import os
import signal
from contextlib import ExitStack, closing
from dataclasses import replace
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from agentkeep import connect
from agentkeep.local.service import Service
from agentkeep.stores.settings import Settings
from tests.support.api import Api
from tests.support.backends import local_backend
from tests.support.clock import HurriedClock, SkippingClock
from tests.support.command import Command
from tests.support.githost import GitHost
from tests.support.github import FakeGitHub
from tests.support.mirrors import Branch

ADMIN_TOKEN = os.urandom(16).hex()
NOWHERE = "http://127.0.0.1:9"  # so that a test which forgets its stand-in fails, rather than leave the machine
SHARED_MEMORY = "/dev/shm"

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--faults", choices=["quick", "long"], default="quick", help="How thorough tests/faults is.")
    parser.addoption("--faults-seed", type=int, default=0, help="Decides every choice that tests/faults makes.")
    parser.addoption("--in-memory", action="store_true", help="Keep temporary files in /dev/shm, if it has room.")


def pytest_report_header(config):
    return f"faults: --faults={config.getoption('--faults')} --faults-seed={config.getoption('--faults-seed')}"


def pytest_configure(config):
    config.addinivalue_line("markers", "settings(**fields): the service's settings for this test")
    config.addinivalue_line("markers", "local_only: skip the aws backend, where it would show nothing more")
    config.addinivalue_line("markers", "slow: run by `make test-all`, and not by `make test`")
    config.addinivalue_line("markers", "contract: what every backend must do; `make test` runs it on both")
    if config.option.in_memory and not config.option.basetemp and _has_room(SHARED_MEMORY):
        folder = TemporaryDirectory(dir=SHARED_MEMORY, ignore_cleanup_errors=True)
        config.option.basetemp = folder.name
        config.add_cleanup(folder.cleanup)
    # A shell's background job ignores Ctrl-C, and so would the commands to which tests send it.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith(("AGENTKEEP_", "GITHUB_", "AWS_PROFILE"))]:
        if not name.startswith("AGENTKEEP_TEST_"):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        SAM_CLI_TELEMETRY="0",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=NOWHERE,
        AGENTKEEP_GITHUB_API_URL=NOWHERE,
    )


def _has_room(folder):
    """Whether it can take a whole run's files, of which some are scripts. A container's usually cannot."""
    if not os.access(folder, os.W_OK):
        return False
    found = os.statvfs(folder)
    return found.f_bavail * found.f_frsize >= 4 << 30 and not found.f_flag & os.ST_NOEXEC


def pytest_generate_tests(metafunc):
    if "backend_kind" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker
        aws = pytest.param("aws", marks=[] if marked("contract") else [pytest.mark.slow])
        metafunc.parametrize("backend_kind", ["local"] if marked("local_only") else ["local", aws])


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports many large packages, whose objects are never garbage. Searching them takes seconds."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a timer or the disk."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


@pytest.fixture
def clock():
    return SkippingClock()


@pytest.fixture
def extra_settings(request):
    """A test that takes `hub` gets a service that uses it. Override this where other settings come from a fixture."""
    return request.getfixturevalue("hub").settings if "hub" in request.fixturenames else {}


@pytest.fixture
def backend(backend_kind, request, tmp_path, clock, extra_settings):
    """The tick runs once, at the start. A test that needs it again calls `tests.support.work.settle`."""
    marked = request.node.get_closest_marker("settings")
    fields = {"one_machine": True, "admin_token": ADMIN_TOKEN, "tick_seconds": 3600, "github_api_url": NOWHERE}
    fields |= extra_settings | (marked.kwargs if marked else {})
    if backend_kind == "local":
        yield local_backend(tmp_path / "service", Settings(home=str(tmp_path / "service"), **fields), clock)
    else:
        from tests.support.backends import aws_backend

        with aws_backend(Settings(**fields), clock) as aws:
            yield aws.backend


@pytest.fixture
def service(backend, request):
    """It stops before the test's git host does, so that its last pushes arrive instead of being retried."""
    host = request.getfixturevalue("host") if "host" in request.fixturenames else None
    with closing(Service(backend)) as running:
        yield running
        if host:
            host.heal()


@pytest.fixture
def api(service):
    """Plain HTTP as an admin."""
    return Api(service.url, ADMIN_TOKEN)


@pytest.fixture
def client(service, tmp_path):
    """The Python client as an admin."""
    with connect(service.url, ADMIN_TOKEN, home=tmp_path / "client") as connected:
        yield connected


@pytest.fixture
def embedded(tmp_path):
    """The real command, with the service inside it."""
    return Command(tmp_path, AGENTKEEP_HOME=str(tmp_path / "home"))


@pytest.fixture
def command(service, tmp_path):
    """The real command, against `service` as an admin."""
    return Command(
        tmp_path, AGENTKEEP_HOME=str(tmp_path / "client"), AGENTKEEP_URL=service.url, AGENTKEEP_TOKEN=ADMIN_TOKEN
    )


@pytest.fixture
def host(tmp_path):
    with GitHost(tmp_path / "host") as running:
        yield running


@pytest.fixture
def readme():
    return "Hello\n"


@pytest.fixture(autouse=True)
def at_the_end():
    """Runs its callbacks after the test's other fixtures have ended, and all their background work with them."""
    with ExitStack() as callbacks:
        yield callbacks


@pytest.fixture
def repo(host, readme, at_the_end):
    """Whatever a test pushed, git must accept it."""
    hosted = host.create(files={"README.md": readme})
    at_the_end.callback(hosted.fsck)
    return hosted


@pytest.fixture
def hub(host):
    """GitHub's API, over the repositories of `host`."""
    with FakeGitHub(host) as running:
        yield running


@pytest.fixture
def hurried(backend):
    return replace(backend, clock=HurriedClock())


@pytest.fixture
def branch(hurried, repo):
    return Branch(hurried, repo.url)
