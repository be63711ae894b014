"""What tells a view's rows from any others, in a loader's state."""

import hashlib

import msgspec

from hub.views.node import Node

PREFIX = "2-"  # The digests of 0.1.0 are bare.


def digest(node: Node) -> str:
    """It changes with the rows, and with the stored columns that the view reads."""
    return PREFIX + _hashed(node.fingerprint(v1=False))


def is_v1_digest(node: Node, saved: object) -> bool:
    """Whether 0.1.0 would have saved that for the view. It is slow to work out, so the prefix is looked at first."""
    return not str(saved).startswith(PREFIX) and saved == _hashed(node.fingerprint(v1=True))


def _hashed(fingerprint: object) -> str:
    return hashlib.sha256(msgspec.json.encode(fingerprint)).hexdigest()[:32]
