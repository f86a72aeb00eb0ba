"""What Heat loads, under a package of its own that all plugins share."""

from storm.heat import binding
from storm.heat import chain
from storm.heat import names


def resource_mapping() -> dict[str, type]:
    return {names.CHAIN: chain.Chain, names.BINDING: binding.Binding}
