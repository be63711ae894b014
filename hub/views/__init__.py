"""A view is a small tree of nodes, one kind a file. They read through a source, and know nothing of Dataset."""
