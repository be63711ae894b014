"""The reprs of views and loaders. None of them raises, commits or moves a loader."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hub.notebook import summary
from hub.notebook.plain import printable
from hub.views.view import View

if TYPE_CHECKING:
    from hub.loading.loader import Loader


def view_text(view: View) -> str:
    try:
        return str(summary.of_view(view))
    except Exception as error:
        return printable(f"View that cannot be read: {error}")


def loader_text(loader: Loader) -> str:
    try:
        return str(summary.of_loader(loader))
    except Exception as error:
        return printable(f"Loader that cannot be read: {error}")
