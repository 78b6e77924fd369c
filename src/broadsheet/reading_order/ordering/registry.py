"""The values of `--order`, and the orderers that implement them."""

from collections.abc import Callable
from pathlib import Path

from broadsheet.errors import UsageError
from broadsheet.protocols import Orderer
from broadsheet.reading_order.continuity.model_file import BUNDLED_ORDER_MODEL, ORDER_MODEL_SUFFIX, load_order_model
from broadsheet.reading_order.ordering.learned import LearnedOrderer
from broadsheet.reading_order.ordering.mlp import MlpOrderer
from broadsheet.reading_order.ordering.topological import order_topologically
from broadsheet.reading_order.ordering.xy_cut import order_by_separators, order_by_whitespace
from broadsheet.reading_order.ordering.zones import order_by_zones

LOCAL_ORDERS: dict[str, Callable[[], Orderer]] = {
    "learned": lambda: LearnedOrderer(load_order_model(BUNDLED_ORDER_MODEL)),
    "topological": lambda: order_topologically,
    "whitespace": lambda: order_by_whitespace,
    "separators": lambda: order_by_separators,
    "mlp": lambda: MlpOrderer(load_order_model(BUNDLED_ORDER_MODEL)),
    "zones": lambda: order_by_zones,
}
"""Maps each order that needs no remote model to a factory of its orderer."""
LLM_ORDERS = {"zones-llm": "zones", "learned-llm": "learned", "llm": "topological"}
"""These query a language model once an issue is read. Each maps to the local order that is its start and fallback."""
VISION_ORDERS = {"eclair": "learned", "vlm": "learned"}
"""These follow the output of a vision model that reads the scan. Each maps to its local order in the same way."""
REMOTE_ORDERS = LLM_ORDERS | VISION_ORDERS


def resolve_order(order: str) -> str:
    """Validate `order`, and return it in a form that any process can load: a name, or a model's absolute path."""
    if order.endswith(ORDER_MODEL_SUFFIX):
        LearnedOrderer.from_file(Path(order))
        return str(Path(order).absolute())
    names = [*LOCAL_ORDERS, *REMOTE_ORDERS]
    if order not in names:
        raise UsageError(
            f"Unknown order {order!r}: choose from {', '.join(names)}, or give a model's {ORDER_MODEL_SUFFIX} file."
        )
    return order


def load_orderer(order: str) -> Orderer:
    """Return the orderer for a result of `resolve_order`. For a remote order, it is that of its local order."""
    if order.endswith(ORDER_MODEL_SUFFIX):
        return LearnedOrderer.from_file(Path(order))
    return LOCAL_ORDERS[REMOTE_ORDERS.get(order, order)]()
