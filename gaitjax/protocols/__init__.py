"""The protocols of `gaitjax.evaluate`. Each measures any method; see docs/protocols.md."""

from gaitjax.protocols.cross_view import CrossView
from gaitjax.protocols.open_set import OpenSet
from gaitjax.protocols.same_view import SameView
from gaitjax.protocols.tally import Protocol
from gaitjax.protocols.view_sets import MissingViews, MultiToOne

PROTOCOLS: dict[str, type[Protocol]] = {
    "same_view": SameView,
    "cross_view": CrossView,
    "open_set": OpenSet,
    "multi_to_one": MultiToOne,
    "missing_views": MissingViews,
}
