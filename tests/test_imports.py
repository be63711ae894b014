"""Layers are checked by import-linter, which cannot see a cycle of modules inside one layer."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("hub", exclude_type_checking_imports=True, cache_dir=None)
    # A package's __init__ may list its modules, which import one another through the package.
    imports = {
        module: {each for each in graph.find_modules_directly_imported_by(module) if not module.startswith(f"{each}.")}
        for module in graph.modules
    }
    assert len(list(TopologicalSorter(imports).static_order())) > 200
