"""A signal ends what it interrupts, wherever Python happens to be when it arrives."""

import gc
import signal
import sys
import weakref

import pytest

from orchestrator.cli.config_limits import resolving
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import UsageError


class Thing:
    pass


def in_plain_code(action):
    action()


def in_a_weak_reference(action):
    thing = Thing()
    reference = weakref.ref(thing, lambda _: action())
    del thing
    assert reference() is None


def in_a_destructor(action):
    type("Destructed", (), {"__del__": lambda _: action()})()


def in_a_collection_with_more_finalizers_to_come(action):
    thing = Thing()
    thing.itself = thing
    for each in (Thing, Thing, action, Thing, Thing):
        weakref.finalize(thing, each)
    del thing
    gc.collect()


PLACES = [
    in_plain_code,
    in_a_weak_reference,
    in_a_destructor,
    in_a_collection_with_more_finalizers_to_come,
]


def signalled_in(scope, place, number, steps):
    with scope:
        place(lambda: signal.raise_signal(number))
        steps.append("went on")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_a_sweep(place, number, status):
    steps, hook = [], sys.unraisablehook
    with pytest.raises(Signalled) as raised:
        signalled_in(signals_raise(), place, number, steps)
    assert (raised.value.status, steps) == (status, [])
    assert (sys.unraisablehook, sys.getprofile()) == (hook, None)


@pytest.mark.parametrize("place", PLACES)
def test_the_time_limit_stops_an_expansion(place):
    steps = []
    with pytest.raises(UsageError, match="to expand"):
        signalled_in(resolving(), place, signal.SIGVTALRM, steps)
    assert steps == []


def test_other_errors_of_finalizers_are_still_only_reported(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda each: reported.append(each.exc_type))
    with signals_raise():
        in_a_destructor(lambda: 1 / 0)
    assert reported == [ZeroDivisionError]
