"""The base of nodes that make new columns of some, and let the ones that model_inputs(keep=) names pass through."""

from dataclasses import dataclass, replace
from typing import override

from hub.batches.field import Layout
from hub.views.derived import HIDDEN, Derived
from hub.views.node import Node, Pick, Picks

KEPT = f"{HIDDEN}kept/"  # In the child, it goes before the name of a column that passes through.


@dataclass(eq=False)
class Keeping(Derived):
    _keeps_forms = False

    def _source_name(self, name: str) -> str:
        """What one of its columns is called in the child, if it passes through."""
        return KEPT + name

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        """A kept column's other forms, such as its own text, come from the child, as further kept columns."""
        node = super().project(picks, layout)
        assert isinstance(node, Keeping)
        below, above = {name: Pick(name) for name in self.child.known_schema}, dict(node.picks or {})
        for new, pick in list(above.items()):
            if pick.form and (source := self._source_name(pick.name)) in below:
                suffix = f"{HIDDEN}{pick.form}"
                below[source + suffix], above[new] = pick._replace(name=source), Pick(pick.name + suffix)
        return node if above == node.picks else replace(node, child=self.child.project(below, "dict"), picks=above)
