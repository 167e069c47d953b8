from ..contracts.arrays import Array
from .outcome import Outcome
from .problem import Problem


class JointRegion:
    def __init__(self, problem: Problem, outcome: Outcome) -> None: ...

    def contains(self, log_h: Array, level: float) -> bool:
        raise NotImplementedError
