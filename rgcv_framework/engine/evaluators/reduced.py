from ..problem import Problem
from .products import ProductsEvaluator


class ReducedEvaluator(ProductsEvaluator):
    @staticmethod
    def suits(problem: Problem) -> bool:
        return False
