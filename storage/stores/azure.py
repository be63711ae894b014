"""A store under a prefix of an Azure Blob Storage container."""

import os
from typing import TYPE_CHECKING, Any, override

from hub.storage.stores.cloud import CloudStore, from_environment, obstore

if TYPE_CHECKING:
    from obstore.store import ObjectStore


class AzureStore(CloudStore):
    OPTIONS = ("account_name", "endpoint", "anonymous", "credential_provider")
    KEYS = "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT_NAME and another AZURE_ variable"
    ENDPOINT = "endpoint"
    ROLES = ("Storage Blob Data Reader", "Storage Blob Data Contributor")

    @override
    def _settings(self) -> dict[str, str]:
        account = self._options.get("account_name") or from_environment("AZURE_STORAGE_ACCOUNT_NAME")
        settings = _connection_string()
        if account and account != settings.get("account_name"):
            settings = {"account_name": account}
        if endpoint := self._options.get("endpoint") or from_environment("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"):
            settings["endpoint"] = endpoint
        return settings

    @override
    def _open(self, **arguments: Any) -> ObjectStore:
        return obstore.store.AzureStore(self.bucket, **arguments)


def _connection_string() -> dict[str, str]:
    """What Azure's portal hands out, and obstore does not read."""
    pairs = (each.strip().partition("=") for each in os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    fields = {name.lower(): value for name, _, value in pairs}
    account, endpoint = fields.get("accountname"), fields.get("blobendpoint")
    if account and not endpoint and (suffix := fields.get("endpointsuffix", "core.windows.net")) != "core.windows.net":
        endpoint = f"https://{account}.blob.{suffix}"
    if endpoint and not account:
        account = endpoint.partition("://")[2].partition(".")[0]
    settings = {
        "account_name": account,
        "endpoint": endpoint,
        "account_key": fields.get("accountkey"),
        "sas_key": fields.get("sharedaccesssignature"),
    }
    return {name: value for name, value in settings.items() if value}
