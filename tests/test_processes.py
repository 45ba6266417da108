"""No process outlives the test that started it, and none is mistaken for another test's."""

import subprocess

import psutil
import pytest

from tests.processes import owning_processes
from tests.support import processes_running, wait_until


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_failure_ends_detached_and_stopped_processes_and_spares_those_of_others():
    bystander = subprocess.Popen(["sleep", "681.5"])
    started = []

    def failing_test():
        subprocess.run(["setsid", "-f", "sleep", "681.5"], check=True)
        wait_until(lambda: processes_running("sleep 681.5"))
        started.extend(processes_running("sleep 681.5"))
        started[0].suspend()
        pytest.fail("on purpose")

    with pytest.raises(pytest.fail.Exception), owning_processes():
        failing_test()
    [detached] = started
    wait_until(lambda: has_ended(detached))
    assert [process.pid for process in processes_running("sleep 681.5")] == [bystander.pid]
