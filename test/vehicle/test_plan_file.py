import json
import math

import numpy as np
import pytest
from geographiclib.geodesic import Geodesic
from support import plans
from support.plans import DELAY, LAND, RETURN, SEA, SPEED, TAKE_OFF, TERRAIN, WAYPOINT, item

from policy_trt.errors import InputError
from policy_trt.flight.messages import State, Status
from policy_trt.vehicle.geodesy import Home
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.vehicle.status_text import StatusTexts

HOME = Home(*plans.HOME, (1.0, 2.0, 0.5), 580.0, 6_375_000)


def read(tmp_path, *items, **options):
    return PlanFile(plans.write_plan(tmp_path / "a.plan", *items, **options)).placed(HOME)


def test_each_kind_of_item_and_altitude_is_placed_by_the_autopilots_home(tmp_path):
    plan = read(
        tmp_path,
        item(TAKE_OFF, altitude=3),
        item(SPEED, first=1, second=2.5),
        item(WAYPOINT, (30, -10), 584, SEA, first=4),
        item(WAYPOINT, (30, 20), 2, TERRAIN),
        item(DELAY, first=1.5),
        item(RETURN),
    )
    assert [(step.kind, step.item, step.value, step.is_above_ground) for step in plan.steps] == [
        ("take_off", 1, 3.5, False),
        ("speed", 2, 2.5, False),
        ("waypoint", 3, 4.5, False),
        ("wait", 3, 4, False),
        ("waypoint", 4, 2, True),
        ("wait", 5, 1.5, False),
        ("return", 6, 0, False),
    ]
    places = [(step.x, step.y) for step in plan.steps if step.x is not None]
    np.testing.assert_allclose(places, [(31, -8), (31, 22)], atol=0.01)


def test_the_fence_is_kept_with_a_margin(tmp_path):
    corners = [plans.on_the_globe(*at) for at in ((10, 0), (20, 0), (20, 10))]
    fence = {
        "circles": [{"circle": {"center": plans.HOME, "radius": 50}, "inclusion": True}],
        "polygons": [{"polygon": corners, "inclusion": False}],
    }
    circle, block = read(tmp_path, item(LAND), fence=fence).zones
    assert circle == (((1, 2),), 49.5, True)
    assert block[1:] == (0.5, False)
    np.testing.assert_allclose(block[0], [(11, 2), (21, 2), (21, 12)], atol=0.01)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (item(2000), "item 2 is a camera's command"),
        (item(177), "item 2 is a jump"),
        (item(17, (5, 5), 2), "item 2 waits for an operator"),
        (item(WAYPOINT, (5, 5), 2, frame=1), "item 2 has no altitude"),
        (item(WAYPOINT, (5, 5), None), "item 2 has no altitude"),
        (item(DELAY, first=-1), "item 2 waits until a time of day"),
        (item(SPEED, first=2, second=1), "item 2 sets a speed of climb"),
        ({"type": "ComplexItem", "complexItemType": "survey"}, "item 2 is a pattern"),
        (item(WAYPOINT) | {"params": [0, 0, 0, 0, 470000000, 80000000, 2]}, "in degrees"),
    ],
)
def test_an_item_that_cannot_be_flown_is_named(tmp_path, bad, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, item(TAKE_OFF, altitude=2), bad, item(LAND))


def test_a_misspelt_fence_is_not_lost_in_silence(tmp_path):
    path = plans.write_plan(tmp_path / "a.plan", item(LAND))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"geofence": {"version": 2}}))
    with pytest.raises(InputError, match="did you mean `geoFence`"):
        PlanFile(path)


@pytest.mark.parametrize("seed", range(20))
def test_a_place_keeps_its_distance_and_bearing_anywhere_on_earth(seed):
    rng = np.random.default_rng(seed)
    latitude, longitude = rng.uniform(-80, 80), rng.choice([rng.uniform(-180, 180), 179.9999])
    bearing, metres = rng.uniform(0, 360), rng.uniform(1, 5000)
    there = Geodesic.WGS84.Direct(latitude, longitude, bearing, metres)
    place = Home(latitude, longitude, (0, 0, 0)).place(there["lat2"], there["lon2"])
    wanted = metres * math.sin(math.radians(bearing)), metres * math.cos(math.radians(bearing))
    assert math.dist(place, wanted) < 1e-3


def test_no_state_is_lost_to_a_ground_station_and_a_flicker_leaves_no_backlog():
    texts, sent = StatusTexts(), []
    states = [State.FLYING, State.ASSISTED] * 100 + [State.DEPTH_LATE] + [State.ARRIVED] * 300
    for tick, state in enumerate(states):
        texts.note(Status(state, "a reason that is far too long for one of MAVLink's texts, é"))
        if text := texts.take(tick / 50):
            sent.append((tick / 50, text))
    assert np.diff([time for time, _ in sent]).min() > 0.49
    assert all(len(text.text.encode()) <= 50 for _, text in sent)
    assert [text.text.split()[1] for _, text in sent[-2:]] == ["depth_late:", "arrived:"]
    assert sent[-2][1].severity < sent[-1][1].severity and sent[-1][0] < 6.5
