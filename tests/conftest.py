"""Fixtures that all areas share, and the rule that CI skips nothing."""

import os
import signal
from types import SimpleNamespace

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import builders
from earwitness.cli.main import main

# A suite started as a background job ignores Ctrl-C, and so would the programs that it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def _fail_if_skipped_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


@pytest.fixture(scope="session")
def guard():
    """The shipped guard without a grammar, with fixed secret draws."""
    from earwitness import Guard

    return Guard(seed=0)


@pytest.fixture(scope="session")
def home_guard():
    """The shipped guard with the default grammar's commands, none of them risky, and fixed secret draws."""
    from earwitness import Guard

    return Guard(commands=builders.UNMARKED_GRAMMAR, seed=0)


@pytest.fixture(scope="session")
def genuine():
    """The genuine "unlock the front door": its `path`, `text` and 16 kHz float `samples`."""
    path, text = next(pair for pair in builders.examples("genuine") if pair[1] == "unlock the front door")
    samples = builders.samples_of(path)
    samples.flags.writeable = False
    return SimpleNamespace(path=path, text=text, samples=samples)


def _in_process(main, capfd):
    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        stdout, stderr = capfd.readouterr()
        return SimpleNamespace(returncode=status, stdout=stdout, stderr=stderr)

    return run


@pytest.fixture
def cli(capfd):
    """Run a command line in this process, and return its `returncode`, `stdout` and `stderr`."""
    return _in_process(main, capfd)


@pytest.fixture
def lab(capfd):
    """The same for `earwitness-lab`."""
    from earwitness_training.cli.main import main

    return _in_process(main, capfd)
