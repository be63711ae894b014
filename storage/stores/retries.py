"""Which HTTP requests are tried again, and how long after."""

import random

FIRST_PAUSE = 0.05
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)


def pause(failures: int) -> float:
    """In seconds. It doubles with each failure, and varies so that clients do not come back together."""
    return FIRST_PAUSE * 2 ** (failures - 1) * random.SystemRandom().uniform(0.5, 1)
