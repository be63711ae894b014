"""A folder of a Hugging Face repository at one commit, as a store that only reads."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import override

import httpx2
from huggingface_hub import HfApi, constants, errors, parse_hf_uri
from huggingface_hub.utils import build_hf_headers

from hub.errors import AccessDeniedError, DatasetNotFoundError, HubError, StorageError, UsageError
from hub.storage.stores import retries, web_client
from hub.storage.stores.http import HttpStore
from hub.storage.stores.store import Listed, MissingObjectError
from hub.storage.stores.web_client import Attempts, TransientError

FORM = "hf://datasets/owner/name[@revision][/path]"
LOG_IN = "set HF_TOKEN or run `hf auth login`"


class HuggingFaceStore(HttpStore):
    """huggingface_hub finds the token, the commit and the files. Their bytes come as from any web host."""

    lists = True

    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        # huggingface_hub reads the variable only as it is imported.
        self.endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
        super().__init__(self.endpoint, options)
        self._site = self.url
        try:
            self.uri = parse_hf_uri(f"hf://{url.partition('://')[2].rstrip('/')}")
        except errors.HfUriError:
            raise UsageError(f"That is no address of a Hugging Face repository. Write {FORM}.") from None
        if self.uri.is_bucket or ".." in self.uri.path_in_repo.split("/"):
            raise UsageError(f"{self.uri.to_uri()} is no folder of a Hugging Face repository. Write {FORM}.")
        self.url = self.uri.to_uri()
        self._sha: str | None = None
        self._card: Mapping[str, object] = {}  # the README's metadata, if the Hub gave it with the commit

    @override
    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "_token"} | {"_card": {}}

    @property
    @override
    def identity(self) -> str:
        # Pieces never change, so every revision shares what is cached.
        return f"{self._site} {replace(self.uri, revision=None).to_uri()}"

    @property
    def sha(self) -> str:
        """The commit that the revision named when it was first read."""
        if self._sha is None:
            uri = self.uri
            info = self._asked(
                lambda api: api.repo_info(uri.id, revision=uri.revision or "main", repo_type=uri.type, timeout=30)
            )
            card = getattr(info, "card_data", None)
            self._card, self._sha = card.to_dict() if card else {}, str(info.sha)
        return self._sha

    def pinned_root(self) -> HuggingFaceStore:
        """The whole repository, under an address that names the commit."""
        root = HuggingFaceStore(replace(self.uri, revision=self.sha, path_in_repo="").to_uri(), {})
        root._sha, root._card = self.sha, self._card
        return root

    @override
    def refresh(self) -> None:
        self._sha = None

    @override
    def address(self, key: str) -> str:
        if ".." in key.split("/"):
            raise MissingObjectError(self.url, key)
        page = replace(self.uri, revision=self.sha, path_in_repo=self._path(key)).to_url(self.endpoint)
        return page.replace(f"/blob/{self.sha}/", f"/resolve/{self.sha}/", 1)

    def _path(self, key: str) -> str:
        return "/".join(part for part in f"{self.uri.path_in_repo}/{key}".split("/") if part)

    @cached_property
    def _token(self) -> Mapping[str, str]:
        """Each process finds it for itself, so it is in no pickle."""
        token = build_hf_headers().get("authorization")
        return {"Authorization": token} if token else {}

    @override
    def secrets(self) -> Mapping[str, str]:
        return self._token

    @override
    def refused(self, key: str, status: int, headers: Mapping[str, str]) -> HubError:
        code, shown = headers.get("X-Error-Code"), f"{self.url}/{key}".rstrip("/")
        repository = replace(self.uri, revision=None, path_in_repo="")
        if code == "GatedRepo":
            return AccessDeniedError(
                f"{shown}: {self.uri.id} is gated. Accept its terms at {repository.to_url(self._site)}, and {LOG_IN} "
                "with that account."
            )
        if code == "RevisionNotFound":
            return DatasetNotFoundError(f"{shown}: there is no such revision. Give a branch, a tag or a commit.")
        if code == "RepoNotFound" or (not key and status in (401, 404)):
            kind = f" A dataset's address is hf://datasets/{self.uri.id}." * (self.uri.type == "model")
            return DatasetNotFoundError(
                f"{repository.to_uri()} does not exist, or is private.{kind} Check its name, or {LOG_IN}."
            )
        if status in (401, 403):
            return AccessDeniedError(
                f"{shown}: access denied (status {status}). To give a token that may read it, {LOG_IN}."
            )
        return super().refused(key, status, headers)

    @override
    def list(self, folder: str = "", page: int = 1000) -> Iterator[Listed]:
        """`folder` may be any start of a key."""
        above, _, start = folder.rpartition("/")
        items = [each for each in self._tree(above, recursive=not start) if each[0].startswith(folder)]
        for key in [key for key, size in items if start and size is None]:
            items += self._tree(key, recursive=True)
        return iter(sorted({Listed(key, size, 0) for key, size in items if size is not None}))

    def _tree(self, folder: str, recursive: bool) -> Sequence[tuple[str, int | None]]:
        """Keys, with their sizes unless they are folders."""
        uri, sha = self.uri, self.sha
        root = f"{uri.path_in_repo}/".lstrip("/")

        def ask(api: HfApi) -> Sequence[tuple[str, int | None]]:
            tree = api.list_repo_tree(uri.id, self._path(folder), recursive=recursive, revision=sha, repo_type=uri.type)
            try:
                return [(each.path.removeprefix(root), getattr(each, "size", None)) for each in tree]
            except errors.HfHubHTTPError as error:
                if error.response.status_code == 404:
                    return []
                raise

        return self._asked(ask)

    def read_card(self) -> Mapping[str, object] | str:
        """The README's metadata, or else its text."""
        try:
            return self._card or self.get("README.md", 0, 16 << 20).decode("utf-8-sig", "replace")
        except MissingObjectError:
            return {}

    def _asked[T](self, question: Callable[[HfApi], T]) -> T:
        attempts = Attempts(self.url)
        while True:
            with attempts.next():
                try:
                    return question(HfApi(self.endpoint))
                except errors.OfflineModeIsEnabled:
                    raise StorageError(f"{self.url} cannot be read offline. Unset HF_HUB_OFFLINE.") from None
                except errors.HfHubHTTPError as error:
                    status, headers = error.response.status_code, error.response.headers
                    if status in retries.RETRIED_STATUSES:
                        raise TransientError(f"status {status}", web_client.asked_pause(headers)) from None
                    raise self.refused("", status, headers) from None
                except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:  # The last three: no such JSON.
                    raise TransientError(type(error).__name__) from None
