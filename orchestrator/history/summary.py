"""A whole history, from the readings of its runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.analysis.changes import differences, flatten
from orchestrator.analysis.result import Note
from orchestrator.errors import UsageError
from orchestrator.history import detection
from orchestrator.history.commit_order import CommitOrder
from orchestrator.history.detection import FEWEST_POINTS, Found
from orchestrator.history.readings import Reading
from orchestrator.history.result import Axis, ChangePoint, History, Point, Series
from orchestrator.history.track import Track, track_of
from orchestrator.vocabulary import counted, describe, short_commit

_NOT_THE_MACHINE = ("git.", "host")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Options:
    over: Axis | None = None
    last: int = 500
    alpha: float = 0.05
    margin: float = 0.02


def summarise(readings: Sequence[Reading], commit_order: CommitOrder, options: Options) -> History:
    alike: dict[str, list[Reading]] = {}
    for reading in sorted(readings, key=lambda own: own.time):
        alike.setdefault(reading.key, []).append(reading)
    every = {
        key: track_of(own, options.over, options.last, commit_order) for key, own in alike.items()
    }
    tracks = {key: track for key, track in every.items() if track.spots}
    if not tracks:
        raise UsageError("--over commits: none of these runs is of a commit. Use --over time.")
    share = options.alpha / max(sum(map(detection.can_be_judged, tracks.values())), 1)
    judged = {k: (own, detection.steps_of(own, share, options.margin)) for k, own in tracks.items()}
    kept = [
        (track, [each for each in found if not detection.is_the_references(track, each, judged)])
        for track, found in judged.values()
    ]
    return History(
        alpha=options.alpha,
        margin=options.margin,
        series=[_series(track, commit_order) for track, _ in kept],
        change_points=[
            _change_point(track, index, each, commit_order)
            for index, (track, found) in enumerate(kept)
            for each in found
        ],
        notes=[*_doubts(kept, options.margin), *_caveats(list(every.values()), alike, options)],
    )


def _series(track: Track, commit_order: CommitOrder) -> Series:
    topic, places = track.latest.topic, {index: p for p, index in enumerate(track.working)}
    sign, points = 1 if topic.better == "higher" else -1, []
    for index, spot in enumerate(track.spots):
        first, place = spot[0], places.get(index)
        commit = commit_order.known.get(first.commit or "")
        level = None if place is None else track.levels.get(place)
        points.append(
            Point(
                commit=first.commit,
                dirty=bool(first.changes),
                subject=commit.subject if commit else None,
                time=first.time,
                runs=list(dict.fromkeys(own.run for own in spot)),
                status=spot[-1].status if place is None else "ok",
                value=None if place is None else math.exp(sign * track.logs[place]),
                chained=None if level is None else math.exp(sign * level),
                paired=place in track.paired,
            )
        )
    return Series(**dict(topic), over=track.over, points=points)


def _change_point(track: Track, index: int, found: Found, commit_order: CommitOrder) -> ChangePoint:
    step, is_over_commits = found.step, track.over == "commits"
    old, new = track.at(step.after)[0], track.at(step.at)[0]
    after, at = (own.commit if is_over_commits else own.time.isoformat() for own in (old, new))
    systems = (flatten(own.system) for own in (old, new))
    changes = () if found.is_paired and not found.reference else differences("machine", *systems)
    return ChangePoint(
        **dict(track.latest.topic),
        after=str(after),
        at=str(at),
        speedup=math.exp(step.size),
        low=math.exp(step.size - step.half_width),
        high=math.exp(step.size + step.half_width),
        paired=found.is_paired,
        reference=found.reference.label if found.reference else None,
        series=index,
        points=(track.working[step.after], track.working[step.at]),
        plausible=(track.working[step.span[0]], track.working[step.span[1]]),
        commits_between=commit_order.between(old.commit, new.commit) if is_over_commits else None,
        also_changed=[own for own in changes if not own.key.startswith(_NOT_THE_MACHINE)],
    )


def _doubts(judged: list[tuple[Track, list[Found]]], margin: float) -> Iterator[Note]:
    def name(track: Track) -> str:
        topic = track.latest.topic
        words = (topic.label, describe(topic.case), topic.stage, topic.metric)
        return f"{' '.join(filter(None, words))}: " if len(judged) > 1 else ""

    def commit(track: Track, place: int) -> str:
        own = track.at(place)[0]
        return short_commit(str(own.commit), own.changes)

    def size(log: float) -> str:
        return f"{math.expm1(abs(log)):.1%} {'better' if log > 0 else 'worse'}"

    suspects = [
        f"{name(track)}{commit(track, link.later)} {size(link.mean)} than "
        + commit(track, link.earlier)
        for track, found in judged
        for link in detection.suspects(track, found)
    ]
    if suspects:
        yield Note(
            kind="suspect",
            text="Called different by their own runs, but not proven among so many: "
            f"{_listed(suspects)}. Compare them again with plan.precision=0.01; runs of the same "
            "commits add up.",
        )
    outliers = ((track, detection.last_outlier(track, found, margin)) for track, found in judged)
    if late := [f"{name(track)}{size(log)}" for track, log in outliers if log]:
        yield Note(
            kind="last_point",
            text=f"The last point stands out ({_listed(late)}). It takes three to tell a change "
            "from a disturbed run.",
        )


def _caveats(
    tracks: list[Track], alike: dict[str, list[Reading]], options: Options
) -> Iterator[Note]:
    if short := sum(not detection.can_be_judged(track) for track in tracks):
        which = "This series is" if len(tracks) == 1 else f"{short:,} of {len(tracks):,} series are"
        text = f"{which} too short to be judged, which takes {FEWEST_POINTS} points, or two "
        yield Note(kind="short", text=f"{text}revisions in one run.")
    if aside := max(track.off_the_line for track in tracks):
        text = f"Left out: up to {counted(aside, 'point')} of other branches, of working trees or "
        yield Note(kind="off_the_line", text=f"{text}without a commit. --over time has them.")
    if any(len(track.spots) == options.last for track in tracks):
        text = f"A series has its last {options.last:,} points; --last changes that."
        yield Note(kind="cut", text=text)
    machines = {(own[0].topic.machine, own[0].hardware) for own in alike.values()}
    if len(machines) > len({hardware for _, hardware in machines}):
        text = "Some hosts have the same hardware. --per hardware follows them as one machine."
        yield Note(kind="hosts", text=text)


def _listed(texts: list[str]) -> str:
    rest = len(texts) - _MOST_NAMED
    return "; ".join(texts[-_MOST_NAMED:]) + f"; and {rest:,} more" * (rest > 0)
