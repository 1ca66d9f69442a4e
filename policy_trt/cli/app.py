"""The policy-trt command."""

from typing import Annotated

import typer

from policy_trt import __version__
from policy_trt.cli.commands.bench import bench
from policy_trt.cli.commands.build import build
from policy_trt.cli.commands.convert import convert
from policy_trt.cli.commands.demo import demo
from policy_trt.cli.commands.doctor import doctor
from policy_trt.cli.commands.export import export
from policy_trt.cli.commands.fly import fly
from policy_trt.cli.commands.plan import plan
from policy_trt.cli.commands.quantize import quantize
from policy_trt.cli.commands.recover import recover
from policy_trt.cli.commands.replay import replay
from policy_trt.cli.commands.verify import verify
from policy_trt.cli.parsing import Command, Group
from policy_trt.runtime.devices import use_one_thread

app = typer.Typer(
    help="From a YOPO checkpoint to a verified TensorRT engine to flight. "
    "Exit status: 0 done, 1 a check failed, 2 unusable input.",
    cls=Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_AT_A_DESK = convert, build, verify, export, quantize, plan, fly, bench
for command in (*_AT_A_DESK, replay, recover, demo, doctor):
    app.command(cls=Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"policy-trt {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    use_one_thread()
    app(prog_name="policy-trt")
