"""What pandas means by its columns, in a DataFrame and in the files that it writes."""

from collections.abc import Collection


def index_names(levels: int, taken: Collection[str]) -> list[str]:
    """For an index without names, those that reset_index() gives, where no column has them."""
    if levels == 1 and "index" not in taken:
        return ["index"]
    return [name for at in range(levels + len(taken)) if (name := f"level_{at}") not in taken][:levels]
