from ..problem import Problem
from .products import ProductsEvaluator


class KrylovEvaluator(ProductsEvaluator):
    @staticmethod
    def suits(problem: Problem) -> bool:
        return False
