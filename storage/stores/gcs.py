"""A store under a prefix of a Google Cloud Storage bucket."""

from typing import TYPE_CHECKING, Any, override

from hub.storage.stores.cloud import CloudStore, from_environment, obstore

if TYPE_CHECKING:
    from obstore.store import ObjectStore


class GcsStore(CloudStore):
    OPTIONS = ("base_url", "anonymous", "credential_provider")
    KEYS = "GOOGLE_APPLICATION_CREDENTIALS or another GOOGLE_ variable"
    CONDITION = "x-goog-if-generation-match"
    ENDPOINT = "base_url"
    ROLES = ("Storage Object Viewer", "Storage Object User")

    @override
    def _settings(self) -> dict[str, str]:
        endpoint = self._options.get("base_url") or from_environment("GOOGLE_BASE_URL")
        return {"base_url": endpoint.rstrip("/")} if endpoint else {}

    @override
    def _open(self, **arguments: Any) -> ObjectStore:
        return obstore.store.GCSStore(self.bucket, **arguments)
