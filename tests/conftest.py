import io
import os
import subprocess
import sys
import tarfile
import textwrap
import uuid
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hub.storage.commits import rewrite
from hub.storage.format import piece
from hub.writing import assign
from tests import emulators
from tests.servers import Relay, s3_environment, s3_server

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "fb651f5"  # the commit of 0.1.0
CLOUD_VARIABLES = ("AWS_", "AZURE_", "AZURITE_", "GOOGLE_", "SERVICE_ACCOUNT", "IDENTITY_")

# Nothing that a test starts may look for real credentials, a real endpoint or anyone to report to.
for name in [name for name in os.environ if name.startswith(CLOUD_VARIABLES)] + ["RANK", "WORLD_SIZE"]:
    os.environ.pop(name, None)
os.environ.update(
    s3_environment("http://127.0.0.1:1"),
    **emulators.environment("gs", "http://127.0.0.1:1"),
    **emulators.environment("az", "http://127.0.0.1:1"),
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    RAY_USAGE_STATS_ENABLED="0",
    HF_HUB_DISABLE_TELEMETRY="1",
    PYTHONPATH=str(ROOT),
)

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HUB_ROOT", str(folder / "root"))
    monkeypatch.setenv("HUB_CACHE", str(folder / "cache"))


@pytest.fixture
def tiny(monkeypatch):
    """Chunks, shards, pieces and writes so small that a few rows cross every boundary."""
    shrink(monkeypatch)


def shrink(monkeypatch):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 16)
    monkeypatch.setattr(piece, "PIECE_BYTES", 600)
    monkeypatch.setattr(rewrite, "SHRED_COUNT", 4)
    monkeypatch.setattr(assign, "LARGE_ROWS", 5)


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The s3:// URL of a new, empty bucket."""
    import boto3

    for name, value in s3_environment(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    name = f"test-{uuid.uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=s3_endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def relay(bucket, s3_endpoint, monkeypatch):
    """Stands between the server and whatever is opened after it."""
    with Relay(s3_endpoint) as running:
        for name, value in s3_environment(running.endpoint).items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture(params=["local", "s3"])
def tag(request, tmp_path):
    """Where a new dataset can go, in a folder and then on S3."""
    return str(tmp_path / "ds") if request.param == "local" else request.getfixturevalue("bucket") + "/ds"


@pytest.fixture(scope="session")
def gs_endpoint():
    with emulators.gcs_server() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def az_endpoint():
    if not emulators.find_azurite():
        pytest.skip("this needs Azurite, which .ci/run installs")
    with emulators.azure_server() as endpoint:
        yield endpoint


@pytest.fixture
def new_bucket(request, monkeypatch):
    """Makes an empty bucket for "s3", "gs" or "az", and returns its URL."""

    def make(scheme):
        if scheme == "s3":
            return request.getfixturevalue("bucket")
        endpoint = request.getfixturevalue(f"{scheme}_endpoint")
        for name, value in emulators.environment(scheme, endpoint).items():
            monkeypatch.setenv(name, value)
        return emulators.create_bucket(scheme, endpoint, f"test-{uuid.uuid4().hex[:12]}")

    return make


def installed(name):
    """For a library that has no build for Python 3.15. Its absence skips the test there, and fails it on 3.14."""
    if find_spec(name) is None:
        assert sys.version_info >= (3, 15), f"{name} is not installed"
        pytest.skip(f"{name} has no build for this Python", allow_module_level=True)


def library(name):
    installed(name)
    return import_module(name)


@cache
def pretrained(name):
    """Shared between tests, so do not change it."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name)


@pytest.fixture(scope="session")
def bert():
    return pretrained("bert-base-cased")


@pytest.fixture(scope="session")
def gpt2():
    return pretrained("gpt2")


@pytest.fixture(scope="session")
def python(pytestconfig):
    """The command for a Python in which the same warnings are errors as in the tests."""
    return [sys.executable, *(f"-W{each}" for each in pytestconfig.getini("filterwarnings"))]


@pytest.fixture
def run(tmp_path, python):
    """Runs a script in a new process, and returns the finished process."""

    def run(source, *arguments, check=True, env=None):
        script = tmp_path / f"script_{uuid.uuid4().hex[:8]}.py"
        script.write_text(textwrap.dedent(source))
        command = [*python, script, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240, env=os.environ | (env or {}))
        assert not (check and done.returncode), done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """A folder with the source of 0.1.0, out of git's history."""
    command = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "hub", "schema", "storage"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except FileNotFoundError, subprocess.CalledProcessError:
        pytest.skip(f"this checkout lacks commit {FIRST_RELEASE}")
    folder = tmp_path_factory.mktemp("hub-0.1.0")
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder)
    return folder


@pytest.fixture
def run_old(run, first_release):
    """As `run`, but the script's `import hub` gives the real 0.1.0."""
    return partial(run, env={"PYTHONPATH": str(first_release)})
