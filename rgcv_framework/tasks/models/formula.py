"""Reading a formula. Formulaic parses its algebra of terms, and `ast` what stands in their brackets.

Neither evaluates anything while it parses. Formulaic's model matrices, which do, are never built.
"""

import ast
import itertools
import keyword
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...contracts.errors import InputError, suggestion
from .expressions import FUNCTIONS, OPERATORS, Expression, evaluated, leaves

EXAMPLE = "y ~ dose + s(age) + re(subject)"
MOST_CHARACTERS = 10_000
#: A name in backticks, a string, or a word that may hold dots.
_WORDS = re.compile(r"""`(?P<quoted>[^`]*)`|"[^"]*"|'[^']*'|(?P<word>[\w.]+)""")
_STAND_IN = re.compile(r"_rgcv(\d+)_")


class Operand(NamedTuple):
    text: str
    expression: Expression


class Call(NamedTuple):
    """One term: the registered kind of term, its columns, and its options, some of which may be an `Operand`."""

    text: str
    kind: str
    operands: list[Operand]
    options: dict[str, Any]


class Formula(NamedTuple):
    """`response` is empty if y is given apart, and holds the successes and the failures for `cbind`."""

    response: list[Operand]
    calls: list[Call]
    offsets: list[Operand]

    def predictors(self) -> list[str]:
        options = (
            value for call in self.calls for value in call.options.values() if isinstance(value, Operand)
        )
        return _names([*(each for call in self.calls for each in call.operands), *options, *self.offsets])

    def columns(self) -> list[str]:
        return list(dict.fromkeys([*_names(self.response), *self.predictors()]))


def _names(operands: Sequence[Operand]) -> list[str]:
    return list(dict.fromkeys(name for each in operands for _, name in leaves(each.expression)))


def parse(text: Any, names: Sequence[str], kinds: Sequence[str], taken: Sequence[str] = ()) -> Formula:
    """For these columns and kinds of term. A dot stands for all columns but the response and the `taken`."""
    if not isinstance(text, str) or text.count("~") < 1 or len(text) > MOST_CHARACTERS:
        raise InputError(f"a formula is a line of text such as {EXAMPLE!r}, not {str(text)[:80]!r}")
    try:
        return _Parser(list(names), kinds).formula(text, taken)
    except InputError as error:
        raise InputError(f"in the formula {text!r}: {error}") from error
    except (RecursionError, MemoryError, OverflowError) as error:
        raise InputError("the formula is too deeply nested, or holds too large a number") from error


class _Parser:
    """Names that are no Python identifiers get stand-ins, which both parsers can read."""

    def __init__(self, names: list[str], kinds: Sequence[str]) -> None:
        self.names, self.kinds = names, [kind for kind in kinds if kind != "linear"]

    def _safe(self, name: str) -> str:
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if plain else f"_rgcv{self.names.index(self._known(name))}_"

    def _masked(self, match: re.Match[str]) -> str:
        if match["quoted"] is not None:
            return self._safe(match["quoted"])
        is_name = match["word"] in self.names and not re.fullmatch(r"[\d.]+", match["word"])
        return self._safe(match["word"]) if is_name else match[0]

    def _shown(self, text: str) -> str:
        return _STAND_IN.sub(lambda match: "".join(self.names[int(match[1]) :][:1]), text)

    def _known(self, name: str) -> str:
        if name in self.names:
            return name
        close = suggestion(name, self.names)
        raise InputError(
            f"there is no column {name!r}{close}; the columns are {', '.join(map(repr, self.names))}"
        )

    def formula(self, text: str, taken: Sequence[str]) -> Formula:
        left, _, right = _WORDS.sub(self._masked, text).partition("~")
        if "~" in right:
            raise InputError("it has more than one ~")
        if re.search(r"\w\s*(\^|\*\*)", _outside_brackets(right)):
            raise InputError("among terms, x^2 would be x itself; write I(x^2) for its square")
        if "|" in right:
            raise InputError("write re(group) for a random intercept, and re(group, x) for a random slope")
        response = self._response(left.strip())
        others = [self._safe(name) for name in self.names if name not in (*_names(response), *taken)]
        terms = self._terms(right, others)
        if ["1"] not in terms:
            raise InputError("the model always has an intercept; leave out the - 1 or + 0")
        terms.remove(["1"])
        calls, offsets = [], []
        for factors in terms:
            nodes = [self._tree(factor) for factor in factors]
            if _called(nodes[0]) == "offset" and len(nodes) == 1:
                offsets.append(self._operand(_argument(nodes[0])))
            else:
                calls.append(self._call(factors, nodes, terms))
        formula = Formula(response, calls, offsets)
        if both := set(_names(response)) & set(Formula([], calls, []).predictors()):
            raise InputError(f"the column {min(both)!r} cannot be both a predictor and the response")
        if not calls:
            raise InputError("it has no terms")
        return formula

    def _terms(self, right: str, others: list[str]) -> list[list[str]]:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        try:
            found: Any = DefaultFormulaParser(feature_flags=set()).get_terms(
                right, context={"__formulaic_variables_available__": others}
            )
            return [[factor.expr for factor in term.factors] for term in found.root]
        except (FormulaicError, SyntaxError, ValueError, TypeError, AttributeError, KeyError) as error:
            cause = self._shown(str(getattr(error, "msg", error)).partition("\n")[0]).rstrip(".?")
            raise InputError(f"{cause}. A name with spaces or signs in it goes in `backticks`") from error

    def _tree(self, text: str) -> ast.expr:
        try:
            # In a formula ^ is a power, and must bind like one.
            return ast.parse(text.replace("^", "**"), mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise InputError(
                f"{self._shown(text)!r} cannot be read. A name with spaces or signs in it goes in `backticks`"
            ) from error

    def _response(self, left: str) -> list[Operand]:
        if not left:
            return []
        node = self._tree(left)
        paired = isinstance(node, ast.Call) and _called(node) == "cbind" and len(node.args) == 2
        return [self._operand(each) for each in (node.args if paired else [node])]  # type: ignore[attr-defined]

    def _call(self, factors: list[str], nodes: list[ast.expr], terms: list[list[str]]) -> Call:
        text, node = self._shown(":".join(factors)), nodes[0]
        if not any(_called(each) in self.kinds for each in nodes):
            margins = [set(), *map(set, terms)]
            contrasts = [set(factors) - {factor} in margins for factor in factors]
            return Call(text, "linear", [self._operand(each) for each in nodes], {"contrasts": contrasts})
        if len(nodes) > 1 or not isinstance(node, ast.Call):
            raise InputError(f"{text} multiplies a function; write s(x, by=z), or te(x, z)")
        options = {str(option.arg): self._option(option.value) for option in node.keywords}
        return Call(text, _called(node), [self._operand(each) for each in node.args], options)

    def _option(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Tuple | ast.List):
            return [self._option(each) for each in node.elts]
        expression = self._expression(node)
        return self._operand(node) if any(leaves(expression)) else float(evaluated(expression, {}))

    def _operand(self, node: ast.expr) -> Operand:
        text = self._shown(ast.unparse(node))
        if _called(node) in ("C", "factor"):
            operation, *name = self._expression(_argument(node))
            if operation != "column":
                raise InputError(f"{text} must hold just the name of a column")
            return Operand(name[0], ["labels", *name])
        if not any(leaves(expression := self._expression(node))):
            raise InputError(f"{text} names no column; a name stands bare or in `backticks`, not in quotes")
        return Operand(text, expression)

    def _expression(self, node: ast.expr) -> Expression:
        text = self._shown(ast.unparse(node))
        match node:
            case ast.Constant(value=int() | float() as value):
                return ["number", float(value)]
            case ast.Name() | ast.Attribute():
                is_pi = text in ("pi", "np.pi") and text not in self.names
                return ["number", math.pi] if is_pi else ["column", self._known(text)]
            case ast.BinOp() | ast.UnaryOp() if type(node.op).__name__ in OPERATORS:
                return [type(node.op).__name__, *map(self._expression, _operands(node))]
            case ast.Call() if _called(node) in FUNCTIONS:
                return [_called(node), self._expression(_argument(node))]
            case ast.Call():
                raise InputError(
                    f"{self._shown(_called(node))}() cannot stand here. The terms are "
                    f"{', '.join(self.kinds)} and offset, and within them {', '.join(FUNCTIONS)} and C"
                )
        raise InputError(
            f"{text} is not a column or arithmetic on columns; a name stands bare or in `backticks`"
        )


def _outside_brackets(text: str) -> str:
    depths = itertools.accumulate((letter == "(") - (letter == ")") for letter in text)
    return "".join(letter for letter, depth in zip(text, depths, strict=True) if not depth)


def _called(node: ast.expr) -> str:
    return ast.unparse(node.func).removeprefix("np.") if isinstance(node, ast.Call) else ""


def _argument(node: ast.expr) -> ast.expr:
    if not isinstance(node, ast.Call) or len(node.args) != 1 or node.keywords:
        raise InputError(f"{_called(node)}() takes one argument")
    return node.args[0]


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
