"""How long to wait for a store. Pure: the caller tells the time."""

_START_UP_LIMIT_S = 120.0
_FIRST_ANSWER_S = 2.0
# On a crowded machine the writer gets a fraction of a core, which is not the store's fault.
_CROWDING = 6


class Patience:
    """A write has `allowance_s`, and goes on beyond it only while it keeps a healthy pace.

    With `any_pace` it goes on for as long as the store answers every `allowance_s`.
    """

    def __init__(self, allowance_s: float, now: float, any_pace: bool = False) -> None:
        self._allowance_s = allowance_s
        self._any_pace = any_pace
        self._granted_until = now + allowance_s
        self._earned_until = now + _START_UP_LIMIT_S

    def is_over(self, now: float) -> bool:
        return now > max(self._granted_until, self._earned_until)

    def store_reached(self, now: float) -> None:
        self._earned_until = now + (self._allowance_s if self._any_pace else _FIRST_ANSWER_S)

    def call_done(self, healthy_s: float, now: float) -> None:
        # Little can be saved up, or a store that turns slow would live on its past.
        most_saved_s = max(self._allowance_s / 2, _FIRST_ANSWER_S, healthy_s)
        self._earned_until = min(self._earned_until + healthy_s, now + most_saved_s)
        if self._any_pace:
            self._granted_until = now + self._allowance_s + healthy_s

    def caller_paused(self, seconds: float) -> None:
        self._granted_until += seconds
        self._earned_until += seconds

    def writer_computed(self, cpu_s: float, during_s: float) -> None:
        self._earned_until += min(cpu_s * _CROWDING, during_s)
