"""Where torch trains."""

import torch

from oddlink.errors import InputError


def device_named(name: str) -> torch.device:
    try:
        probe = torch.ones(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return probe.device
