"""A stand-in for NVML, whose cards a test describes. It has the real module's names and errors."""

from types import SimpleNamespace

import pynvml

GB = 10**9


def card(index, pids=(), load=0, used=0.5, **changes):
    """`used` is in GB. A figure that is None is one that the card does not support."""
    figures = {
        "Name": "NVIDIA H100 80GB HBM3",
        "UUID": f"GPU-{index}abc",
        "MinorNumber": index,
        "UtilizationRates": SimpleNamespace(gpu=load),
        "MemoryInfo": SimpleNamespace(used=int(used * GB), total=80 * GB),
        "PowerUsage": 70_000 + 5500 * load,
        "Temperature": 30 + load // 3,
        "ComputeRunningProcesses": [SimpleNamespace(pid=pid) for pid in pids],
    }
    return figures | changes


def install(patch, cards):
    """`patch` is like `monkeypatch.setattr`, and `cards` gives the cards as they now are."""

    def getter(figure):
        def get(handle, *_):
            if handle[figure] is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return handle[figure]

        return get

    patch(pynvml, "nvmlInit", lambda: None)
    patch(pynvml, "nvmlDeviceGetCount", lambda: len(cards()))
    patch(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: cards()[index])
    for figure in card(0):
        patch(pynvml, f"nvmlDeviceGet{figure}", getter(figure))
