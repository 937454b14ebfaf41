"""Rewrites an expression to take its data through `READ`, to mix ints with doubles, and to fail at a NaN."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tipstaff._rules.cel.tree import Apply, Collection, Constant, Loop, Name, Node, Select, number

READ, NOT_A_NUMBER = "@read", "@nan"
ARITHMETIC = ("_+_", "_-_", "_*_", "_/_")
_ROOTS = ("args", "context", "seen")

Use = Literal["value", "has", "size", "members", "items"]
"""`members` is for `in`, and `items` for a loop. Both take only a map's keys."""


class Read(NamedTuple):
    """One use of data. It is called as `READ(its place in the list, [its computed keys])`."""

    path: tuple[str | None, ...]
    """A root, and then names. None stands for a computed key, or for a loop's item."""
    use: Use
    given: int
    """How much of the path a loop has walked. If any, the first computed key tells which of its items."""


class _Chain(NamedTuple):
    path: tuple[str | None, ...]
    keys: tuple[Node, ...] = ()
    given: int = 0


_Scope = Mapping[str, _Chain | None]
"""Each loop's variable, with where its items come from if they are data."""


class Rewriter:
    def __init__(self) -> None:
        self.reads: list[Read] = []
        self.variables: set[str] = set()
        """Those that the expression uses."""
        self.calls: list[Apply] = []
        """Every other function and operator, as it is after the rewriting."""

    def rewritten(self, node: Node, scope: _Scope, in_arithmetic: bool = False) -> Node:
        if chain := self._chain(node, scope):
            return self._read(chain, "value", scope)
        match node:
            case Name(name) if name not in scope:
                self.variables.add(name.lstrip("."))
            case Select(operand, field, True) if chain := self._chain(operand, scope):
                return self._read(_step(chain, field), "has", scope)
            case Select(operand):
                return node._replace(operand=self.rewritten(operand, scope))
            case Apply("size", [operand]) if chain := self._chain(operand, scope):
                return self._read(chain, "size", scope)
            case Apply("@in", [key, operand]) if chain := self._chain(operand, scope):
                if chain.path[0] == "seen" and len(chain.path) <= 2:
                    return self._read(_step(chain, key), "has", scope)
                args = [self.rewritten(key, scope), self._read(chain, "members", scope)]
                self.calls.append(call := node._replace(args=args))
                return call
            case Apply(function, args):
                is_arithmetic = function in (*ARITHMETIC, "double") and args[0] != Name("@result")
                args = [self.rewritten(each, scope, is_arithmetic) for each in args]
                self.calls.append(call := node._replace(args=args))
                result = _mixing(call) if is_arithmetic and len(args) == 2 else call
                return _unless_nan(result) if is_arithmetic and not in_arithmetic else result
            case Collection(items):
                return node._replace(items=[self.rewritten(each, scope) for each in items])
            case Loop(item, items, _, _, _, step):
                # The other parts are the library's own, and use only the accumulator.
                chain = self._chain(items, scope)
                each = chain and _Chain((*chain.path, None), (Name(item),), len(chain.path) + 1)
                items = self._read(chain, "items", scope) if chain else self.rewritten(items, scope)
                return node._replace(items=items, step=self.rewritten(step, {**scope, item: each}))
        return node

    def _chain(self, node: Node, scope: _Scope) -> _Chain | None:
        """Where the value lies in the data, if the node only takes it from there."""
        match node:
            case Name(name) if name in scope:
                return scope[name]
            case Name(name) if name.lstrip(".") in _ROOTS:
                return _Chain((name.lstrip("."),))
            case Select(operand, field, False) if chain := self._chain(operand, scope):
                return _step(chain, field)
            case Apply("_[_]", [operand, key]) if chain := self._chain(operand, scope):
                return _step(chain, key)
        return None

    def _read(self, chain: _Chain, use: Use, scope: _Scope) -> Apply:
        item = 1 if chain.given else 0
        keys = [*chain.keys[:item], *(self.rewritten(key, scope) for key in chain.keys[item:])]
        self.variables.add(str(chain.path[0]))
        self.reads.append(Read(chain.path, use, chain.given))
        return Apply(READ, [number(len(self.reads) - 1), Collection(keys)])


def _step(chain: _Chain, key: str | Node) -> _Chain:
    if isinstance(key, Constant) and key.text is not None:
        key = key.text
    if isinstance(key, str):
        return chain._replace(path=(*chain.path, key))
    return chain._replace(path=(*chain.path, None), keys=(*chain.keys, key))


def _mixing(call: Apply) -> Node:
    """JSON may say 5 or 5.0, so an int beside a double counts as a double. To CEL it is an error."""
    pair, zero = Name("@pair"), number(0)
    sides: list[Node] = [Apply("_[_]", [pair, number(place)]) for place in (0, 1)]
    kinds = Collection([Apply("type", [side]) for side in sides])
    wanted = [Apply("@in", [Apply("type", [each]), kinds]) for each in (zero, Apply("double", [zero]))]
    as_doubles = call._replace(args=[Apply("double", [side]) for side in sides])
    result = Apply("_?_:_", [Apply("_&&_", [*wanted]), as_doubles, call._replace(args=sides)])
    return _naming(Collection(call.args), pair, result)


def _unless_nan(node: Node) -> Node:
    """Only NaN differs from itself."""
    value = Name("@value")
    return _naming(
        node, value, Apply("_?_:_", [Apply("_==_", [value, value]), value, Apply(NOT_A_NUMBER, [])])
    )


def _naming(node: Node, name: Name, result: Node) -> Node:
    """A loop over nothing gives the node a name, which the result may use."""
    return Loop("#unused", Collection([]), name.name, node, name, name, result)
