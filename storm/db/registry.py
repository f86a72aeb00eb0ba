"""The plugins that projects have registered as service types."""

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction
from storm.model.catalogue import Catalogue


class Registry(repository.Resources[model.Plugin]):
    def __init__(self) -> None:
        super().__init__('service type', tables.plugins, model.Plugin)

    def catalogue(self, tx: Transaction, project_id: str) -> Catalogue:
        """Give every type that the project's chains can name."""
        own = self.list(tx, project_id=project_id)
        return Catalogue(plugin.service_type for plugin in own)
