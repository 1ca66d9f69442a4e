"""QGroundControl plans, written in metres east and north of a home."""

import json
import math

HOME = (-35.0, 149.0)
TAKE_OFF, WAYPOINT, LAND, RETURN, SPEED, DELAY = 22, 16, 21, 20, 178, 93
SEA, RELATIVE, TERRAIN = 0, 3, 10


def on_the_globe(east, north):
    latitude = HOME[0] + math.degrees(north / 6_375_000)
    return latitude, HOME[1] + math.degrees(east / 6_375_000) / math.cos(math.radians(latitude))


def item(command, place=None, altitude=0, frame=RELATIVE, first=0, second=0):
    where = on_the_globe(*place) if place else (0, 0)
    return {
        "type": "SimpleItem",
        "autoContinue": True,
        "command": command,
        "frame": frame,
        "params": [first, second, 0, None, *where, altitude],
    }


def write_plan(path, *items, fence=None):
    mission = {"version": 2, "plannedHomePosition": [*HOME, 580], "items": items}
    plan = {"fileType": "Plan", "version": 1, "groundStation": "QGroundControl", "mission": mission}
    path.write_text(json.dumps(plan | ({"geoFence": {"version": 2, **fence}} if fence else {})))
    return path
