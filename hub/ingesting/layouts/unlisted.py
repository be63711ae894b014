"""Checks the members of a long tar as they are read, since the layout was worked out from its start alone."""

from hub.ingesting.block import AmbiguousError
from hub.ingesting.layouts.classes import Folders, check_distinct
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.logged_tables import refuse_logged
from hub.ingesting.layouts.saved_datasets import OWN_FILES
from hub.ingesting.layouts.splits import which_split


class UnlistedCheck:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.splits = dict.fromkeys(layout.splits.found)
        self.classes: dict[str, Folders] = {}
        self.arrow = self.saved = False

    def member(self, path: str, name: str, is_data: bool) -> None:
        layout = self.layout
        refuse_logged(path, name)
        self.arrow |= path.endswith(".arrow")
        self.saved |= bool(OWN_FILES.search(path))
        if self.arrow and self.saved:
            raise AmbiguousError(f"{name} is part of a save_to_disk folder in a long archive. Unpack it first.")
        if not is_data:
            return
        if layout.splits.choice is None and (place := layout.splits.locate(path)):
            self.splits[place[0]] = None
            if len(self.splits) > 1:
                raise which_split(self.splits, name)
        if layout.one_class_each and layout.keeps(path, path):
            check_distinct(layout.classes.folder(layout.folders(path)), self.classes)
