"""All that needs a private name of DeepSpeed. A test fails if one moves."""

from typing import Any

import deepspeed


def do_without_compiler() -> None:
    """On the CPU, `initialize` would otherwise build a C++ operator."""
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


def link_moments(engine: Any) -> None:
    """Stages 1 and 2 map Adam's state to the weights when only the first group has any."""
    engine.optimizer._relink_hp_params_optimizer_state()
