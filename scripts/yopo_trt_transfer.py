#!/usr/bin/env python3
"""Takes the flags of upstream's script of the same name. Needs policy_trt[convert] installed."""

from policy_trt.cli.commands.transfer import app

if __name__ == "__main__":
    app()
