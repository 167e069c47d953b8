from ..contracts.arrays import Array
from .evaluators.base import Evaluator
from .outcome import Outcome


class VectorSearch:
    def __init__(self, evaluator: Evaluator) -> None:
        self.centre: Array = evaluator.problem.log_bounds[:, 0]

    def finish(self) -> Outcome:
        raise NotImplementedError
