"""The paper's assumption about the schedule, and how a lemma's network records one.

The paper's process solves ``dX = -beta_t X dt + sqrt(2 beta_t) dB``. Assumption 2.5 adds that beta is smooth, and lies
between two positive constants. The literal networks and the lemmas' claims rest on both.
"""

from collections.abc import Callable
from typing import Any

from ..diffusion.schedule import Schedule, from_record, is_same_process, to_record
from ..formulas.vectorise import to_numpy

_COSINE_BETA = "pi/2.016*tan((t + 0.008)*pi/2.016)"
_REMEDY = "use 'ddpm' or a formula for beta; bn.compact.score takes any schedule"
_RECORD_KEYS = {"schedule", "m", "sigma", "betas", "beta_until"}


def require_beta(schedule: Schedule) -> None:
    """Raise a ValueError unless the process is given by a rate beta."""
    if not schedule.preserves_variance:
        raise ValueError(
            "the paper assumes dX = -beta X dt + sqrt(2 beta) dB, so that m^2 + sigma^2 = 1, "
            f"but {schedule!r} is given by m and sigma; {_REMEDY}"
        )


def require_papers_process(schedule: Schedule) -> None:
    """Raise a ValueError that names the paper's assumption which the schedule fails, if there is one."""
    require_beta(schedule)
    if is_same_process(schedule, Schedule("cosine")):
        raise ValueError(
            "the paper's Assumption 2.5 needs a bounded beta, but that of the cosine schedule is infinite at t = 1; "
            f"for a t_max below 1, give its formula {_COSINE_BETA!r}; bn.compact.score takes any schedule"
        )
    if not schedule.follows_beta:
        raise ValueError(
            f"the paper's Assumption 2.5 needs a smooth beta, but that of {schedule!r} is made of pieces; {_REMEDY}"
        )
    if schedule.beta(0.0) == 0:
        raise ValueError(
            "the paper's Assumption 2.5 needs beta above a positive constant, "
            f"but beta = {schedule.formula} is 0 at t = 0; add a small constant, or use bn.compact.score"
        )


def beta_function(schedule: Schedule) -> Callable[..., Any]:
    """Give beta as a NumPy function, which a reference integrates by itself. It may start from 0."""
    if not schedule.follows_beta:
        require_papers_process(schedule)
    return to_numpy(schedule.expression, ["t"])


def saved_schedule(schedule: Schedule) -> dict[str, Any]:
    """Describe a schedule among a lemma's parameters, which have its last time already."""
    return {"beta": schedule.formula} if schedule.follows_beta else to_record(schedule)


def with_schedule_read(saved: dict[str, Any]) -> dict[str, Any]:
    """Undo `saved_schedule`, so that the parameter ``beta`` stands for the schedule again."""
    if _RECORD_KEYS.isdisjoint(saved):
        return dict(saved)
    others = {name: value for name, value in saved.items() if name not in _RECORD_KEYS}
    return others | {"beta": from_record(saved)}
