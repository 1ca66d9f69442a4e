"""The weather, the camera and the estimator's faults that a simulated flight is made with."""

from policy_trt.documents import Document, Real, Whole, setting
from policy_trt.geometry.camera import Camera
from policy_trt.settings import PilotSettings

# The ideal vehicle is not pushed about, and its camera is exact.
NOT_FOR_THE_IDEAL = {"wind", "gusts", "min_range", "max_range", "dust", "false_patches"}


class Conditions(Document):
    wind: Real = setting(0.0, "Steady, towards +y, so across the layouts' way.", "m/s", -30, 30)
    gusts: Real = setting(0.0, "The standard deviation of level gusts of about 1 s.", "m/s", 0, 15)
    drift: Real = setting(0.0, "Odometry's level error for each metre flown.", "m/m", 0, 0.2)
    yaw_drift_deg: Real = setting(0.0, "Its heading's error for each metre flown.", "°/m", -2, 2)
    odometry_delay: Real = setting(0.0, "Odometry comes this late, rightly stamped.", "s", 0, 1)
    stamp_error: Real = setting(0.0, "Depth is this much older than its stamp says.", "s", 0, 1)
    pitch_error_deg: Real = setting(
        0.0, "The camera points this much lower than set.", "°", -30, 30
    )
    roll_error_deg: Real = setting(
        0.0, "The camera's right side is this much lower.", "°", -180, 180
    )
    yaw_error_deg: Real = setting(0.0, "The camera points this much farther left.", "°", -180, 180)
    image_width: Whole = setting(160, "Of the depth image.", "px", 16, 1280)
    image_height: Whole = setting(90, "Of the depth image.", "px", 16, 720)
    camera_rate: Real = setting(30.0, "At most one frame comes each control period.", "Hz", 1, 200)
    lidar_rays: Whole = setting(
        20_000, "In each scan, of which ten come a second.", "", 1000, 300_000
    )
    min_range: Real = setting(0.3, "Anything nearer gives no reading.", "m", 0.05, 2)
    max_range: Real = setting(16.0, "Anything farther gives no reading.", "m", 2.5, 19)
    dust: Real = setting(0.0, "False pixels in each frame, on average, within 3 m.", "", 0, 1000)
    false_patches: Real = setting(
        0.0,
        "False patches in each frame, on average, within 1 m and mostly at the sides.",
        "",
        0,
        100,
    )

    def matching(self, settings: PilotSettings) -> "Conditions":
        """Unless it was given here, the camera is as the settings describe it."""
        own = {"min_range": settings.depth_min_range, "stamp_error": settings.depth_stamp_delay}
        return self.model_copy(update={n: own[n] for n in own.keys() - self.model_fields_set})

    def camera(self, fov_deg: float) -> Camera:
        return Camera.from_fov(self.image_width, self.image_height, fov_deg)
