"""The bench command."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from policy_trt.cli import options
from policy_trt.cli.console import Report, reporting, table
from policy_trt.cli.model_options import Plugins, Shapes
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.flight.interface import MIN_SPEED_M_S
from policy_trt.geometry.depth_image import depth_files_in, read_depth_file
from policy_trt.policy.bundle import Bundle
from policy_trt.policy.loading import is_torch2trt_file
from policy_trt.storage import require_file
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.bench.rows import BASELINE, FLOOR, FRAME, ModelRows, PolicyRows
from policy_trt.workflows.bench.run import run_benchmark
from policy_trt.workflows.bench.scene import (
    CAMERA_RATE_HZ,
    FOREST_SIZE,
    Scene,
    forest,
    read_sequence,
)

log = logging.getLogger(__name__)

_MAX_DEPTH_FILES = 200
_ROW_S, _NODE_S = 2.0, 20.0


def bench(
    bundle: Annotated[
        str,
        typer.Argument(
            metavar="BUNDLE|FILE",
            help="A bundle's folder or `demo`; or an ONNX, engine, torch2trt or TFLite file.",
        ),
    ],
    depth: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A depth image or a folder of them, repeatable; or one .npz sequence with poses. "
            "Default: a simulated forest.",
        ),
    ] = None,
    fov: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="The images' horizontal field of view. Default: 90."),
    ] = None,
    size: Annotated[
        tuple[int, int],
        typer.Option(metavar="W H", min=16, max=1280, help="Of the forest's images, in pixels."),
    ] = FOREST_SIZE,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Only these of: {', '.join(PolicyRows.names)}."),
    ] = None,
    node: Annotated[bool, typer.Option("--node", help="Measure the ROS 2 node, over DDS.")] = False,
    control_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The node's. Default: 50.")
    ] = None,
    rate: Annotated[
        float, typer.Option(metavar="HZ", min=5, max=100, help="The camera's.")
    ] = CAMERA_RATE_HZ,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0.01,
            max=3600,
            help=f"For each row and pace. Default: {_ROW_S:g}, or {_NODE_S:g} with --node.",
        ),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(help="For the CPU backends; 0 is every core. Default: 1.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the result.")] = None,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    backend: options.BackendOption = None,
    config: options.Config = None,
    generation: options.Generation = None,
    shape: Shapes = None,
    device: Annotated[str | None, typer.Option(help="For a FILE: cpu, cuda or cuda:N.")] = None,
    plugin: Plugins = None,
    as_json: options.Json = False,
) -> None:
    """Measure latency, processor time, memory and start-up, beside the baselines.

    Example: policy-trt bench my_policy --depth frame.png --plot bench.png
    """
    with reporting(as_json) as report:
        settings = options.settings_from(
            params,
            camera,
            node_name,
            backend=backend,
            camera_fov_deg=fov,
            control_rate=control_rate,
            threads=threads,
        )
        if plot:
            require("matplotlib", "--plot")
        if Path(bundle).suffix and not Path(bundle).expanduser().is_dir():
            require_file(Path(bundle).expanduser())
        elif not is_torch2trt_file(bundle):
            Bundle.open(bundle)
        for_files = {"--shape": shape, "--device": device, "--plugin": plugin}
        if is_torch2trt_file(bundle) and not (config or generation):
            for_policies = {"--depth": depth, "--node": node, "--backend": backend, "--fov": fov}
            _refuse(for_policies, "a bundle, or a torch2trt file with --config and --generation")
            model = ModelRows(Path(bundle), device, settings.threads, plugin or [], shape or [])
            report.data = run_benchmark(model, row or [], seconds or _ROW_S, rate, report.count)
            _show_rows(report)
        elif node:
            _refuse(for_files, "a model file")
            _refuse({"--row": row}, "a run without --node")
            require("rclpy", "--node")
            from policy_trt.ros.tools.bench import bench_node

            stored = {"policy_config": str(config or ""), "generation": generation or 0}
            settings = settings.model_copy(update={"policy": bundle, **stored})
            scene = _scene(depth, size, settings)
            report.data = bench_node(settings, scene, max(seconds or _NODE_S, 2), rate)
            _show_node(report)
        else:
            _refuse(for_files, "a model file")
            _refuse({"--control-rate": control_rate}, "--node")
            scene = _scene(depth, size, settings)
            policy = PolicyRows(
                bundle, settings.backend, config, generation, settings.threads, settings, scene
            )
            report.data = run_benchmark(policy, row or [], seconds or _ROW_S, rate, report.count)
            _show_rows(report)

        report.data["threads"] = settings.threads
        machine = ", ".join(f"{key} {value}" for key, value in report.data["machine"].items())
        report.text.append(f"On {machine}; threads {settings.threads}.")
        if plot:
            from policy_trt.workflows.bench.plot import draw_benchmark
            from policy_trt.workflows.fly.plots import save

            save(draw_benchmark(report.data["rows"], f"{bundle} on {machine}"), plot)
            report.text.append(f"Wrote {plot}")


def _refuse(flags: dict[str, Any], use: str) -> None:
    for flag in (flag for flag, value in flags.items() if value):
        raise InputError(f"{flag} is for {use}. Leave it out.")


def _scene(paths: list[Path] | None, size: tuple[int, int], settings: NodeSettings) -> Scene:
    if settings.speed < 10 * MIN_SPEED_M_S:
        raise InputError(f"A speed of {settings.speed:g} is too low to measure. Set 0.5 or more.")
    if not paths:
        log.info("Rendering the forest.")
        return forest(settings, size)
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        return read_sequence(paths[0])
    files = [file for path in paths for file in _depth_files(path)]
    if len(files) > _MAX_DEPTH_FILES:
        raise InputError(f"There are {len(files)} depth files. Give {_MAX_DEPTH_FILES} at most.")
    return Scene([read_depth_file(file) for file in files])


def _depth_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = depth_files_in(path)
    if not files:
        raise InputError(f"{path} holds no .png or .npy file. Give a folder of depth images.")
    return files


def _ms(figures: dict[str, Any], *keys: str) -> list[str]:
    return [f"{figures[f'{key}_ms']:.3f}"[:5].rstrip(".") for key in keys]


def _show_rows(report: Report) -> None:
    rows = {row["name"]: row for row in report.data["rows"]}
    spread = ("p50", "p99", "worst", "cpu")
    for heading, pick in (
        (f"at {report.data['rate_hz']:g} Hz, ms", lambda row: row["paced"]),
        ("back to back, ms", lambda row: row),
    ):
        cells = [[n, *_ms(pick(r), *spread), str(pick(r)["samples"])] for n, r in rows.items()]
        report.text += [table([heading, "p50", "p99", "worst", "CPU", "calls"], cells), ""]
    staged = {name: row["paced"]["stages_ms"] for name, row in rows.items() if "stages_ms" in row}
    if staged:
        stages = [stage.replace("_", " ") for stage in next(iter(staged.values()))]
        cells = [[name, *(f"{ms:.3f}" for ms in each.values())] for name, each in staged.items()]
        report.text += [table(["paced, by stage, p50 ms", *stages], cells), ""]
    cells = [
        [name, f"{row['start_s']:.1f}", f"{row['peak_memory_mib']:.0f}", row["backend"]]
        for name, row in rows.items()
        if "start_s" in row
    ]
    report.text += [table(["in its own process", "start, s", "peak MiB", "backend"], cells), ""]
    report.text += [f"Left out {name}: {why}" for name, why in report.data["left_out"].items()]
    if frame := rows.get(FRAME):
        report.text.append(
            f"A path of the policy's was flown after {frame['clear_share']:.0%} of frames."
        )
        for work, spent in frame["after_the_plan"].items():
            p50, p99 = _ms(spent, "p50", "p99")
            report.text.append(f"After the plan, the {work} takes {p50} ms, and {p99} ms at p99.")
        paced = {name: row["paced"]["p50_ms"] for name, row in rows.items()}
        if FLOOR in rows:
            report.text.append(f"A paced frame takes {paced[FRAME] / paced[FLOOR]:.2f}x the floor.")
        for name in (name for name in rows if name.startswith(BASELINE)):
            report.text.append(f"Paced, {name} takes {paced[name] / paced[FRAME]:.2f}x as long.")


def _show_node(report: Report) -> None:
    data = report.data
    threads = ", ".join(
        f"{name} {share:.1%}" for name, share in data["cpu_share_by_thread"].items()
    )
    cells = [[r["name"], *_ms(r, "p50", "p99", "worst"), str(r["samples"])] for r in data["rows"]]
    report.text += [
        table(["ms", "p50", "p99", "worst", "samples"], cells),
        "",
        f"Frames dropped:  {data['frames_dropped']} of {data['frames_sent']}",
        f"Processor:       {data['cpu_share']:.0%} of one core at {data['control_rate_hz']:g} Hz",
        f"By thread:       {threads}",
        f"Peak memory:     {data['peak_memory_mib']:.0f} MiB",
        f"By each minute:  {' '.join(f'{mib:.0f}' for mib in data['memory_mib_by_minute'])} MiB",
        f"Start to ready:  {data['start_s']:.1f} s, DDS discovery included",
        f"Last state:      {data['state']}",
        f"Backend:         {data['backend']}",
    ]
