"""Parameters that an earlier release stored, in a parameter file or a flight log, as today's."""

import logging
from typing import Any

log = logging.getLogger(__name__)

# Why each is gone. A later release adds to this, and never takes from it.
DROPPED = {"memory_time": "the map forgets by the way flown, and not by the clock"}
# For a log of each format: the parameters that it lacks, set as the Pilot flew then.
IMPLIED_BY_LOG_FORMAT: dict[str, dict[str, Any]] = {
    "1": {
        "max_odometry_reset": 0.0,
        "slow_when_lagging": False,
        "assist": "none",
        "give_way": False,
        "check_mounting": False,
    },
    "2": {"check_mounting": False},
}


def migrated(stored: dict[str, Any], source: str, log_format: str = "") -> dict[str, Any]:
    """Says what it drops."""
    for name in stored.keys() & DROPPED.keys():
        log.warning("%s sets `%s`, which was dropped: %s.", source, name, DROPPED[name])
    values = IMPLIED_BY_LOG_FORMAT.get(log_format, {}) | stored
    return {name: value for name, value in values.items() if name not in DROPPED}
