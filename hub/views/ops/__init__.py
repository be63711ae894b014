"""The operations on views. Each is a node, or a function that builds one."""
