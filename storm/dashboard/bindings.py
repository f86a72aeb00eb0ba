"""What the pages about a volume all need to know of its binding."""

from storm import client
from storm.client import lineage
from storm.dashboard import api
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import pages


def own(view: pages.Connected, binding_id: str) -> client.Document:
    """Give a binding of the user's project, under its present name."""
    binding = api.own(view.request, view.storm.bindings.get(binding_id))
    return cloud.renamed(view.request, binding)


def clones(
    view: pages.Connected, binding: client.Document
) -> list[client.Document]:
    """Give the clones that live in a volume's store."""
    found = view.storm.bindings.list(store_binding_id=binding['id'])
    return [cloud.renamed(view.request, each) for each in found]


def family(
    view: pages.Connected, binding: client.Document
) -> list[client.Document]:
    """Give all the volumes that share its store, the first one first."""
    first = own(view, lineage.store_of(binding))
    return [first, *clones(view, first)]


def is_dispersed(item: client.Document) -> bool:
    """``item`` is a binding, with its ``chain``."""
    return any(s['name'] == 'disperse' for s in item['chain']['services'])


def tab_url(binding_id: str, slug: str) -> str:
    return f'{cells.chain_url("volume", binding_id)}?tab=volume__{slug}'
