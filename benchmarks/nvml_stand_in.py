"""One busy GPU in place of NVIDIA's library, so that any program on pynvml runs without a card.

It answers at once. What a real driver's answers cost is thus in no figure measured with it.
"""

import random

import pynvml

GB = 10**9


def install(pid):
    """`pid` is the one process on the card."""
    calls = {
        "nvmlInitWithFlags": lambda flags: None,
        "nvmlShutdown": lambda: None,
        "nvmlSystemGetDriverVersion": _value(lambda: b"580.65.06"),
        "nvmlSystemGetCudaDriverVersion_v2": _value(lambda: 13000),
        "nvmlDeviceGetCount_v2": _value(lambda: 1),
        "nvmlDeviceGetHandleByIndex_v2": lambda index, handle: _point(handle),
        "nvmlDeviceGetName": _value(lambda: b"NVIDIA H100 80GB HBM3"),
        "nvmlDeviceGetUUID": _value(lambda: b"GPU-00000000-0000-0000-0000-000000000000"),
        "nvmlDeviceGetIndex": _value(lambda: 0),
        "nvmlDeviceGetMinorNumber": _value(lambda: 0),
        "nvmlDeviceGetPowerUsage": _value(lambda: random.randrange(590_000, 620_000)),
        "nvmlDeviceGetPowerManagementLimit": _value(lambda: 700_000),
        "nvmlDeviceGetTemperature": _value(lambda: 62),
        "nvmlDeviceGetUtilizationRates": _fields(gpu=97, memory=60),
        "nvmlDeviceGetMemoryInfo": _fields(total=80 * GB, used=61 * GB, free=19 * GB),
        "nvmlDeviceGetMemoryInfo_v2": _fields(total=80 * GB, used=61 * GB, free=19 * GB),
        "nvmlDeviceGetComputeRunningProcesses_v3": _processes(pid),
    }

    def function(name):
        def call(*arguments):
            if name not in calls:
                return pynvml.NVML_ERROR_NOT_SUPPORTED
            return calls[name](*arguments) or pynvml.NVML_SUCCESS

        return call

    pynvml.nvmlLib = object()  # Taken for the loaded library.
    pynvml._nvmlGetFunctionPointer = function


def _point(handle):
    handle._obj.contents = pynvml.struct_c_nvmlDevice_t()


def _value(give):
    """A call that fills a number that it is given by reference, or else a buffer."""

    def call(*arguments):
        numbers = [one._obj for one in arguments if hasattr(one, "_obj")]
        buffers = [one for one in arguments if hasattr(one, "raw")]
        (numbers or buffers)[0].value = give()

    return call


def _fields(**values):
    def call(handle, structure):
        for name, value in values.items():
            setattr(structure._obj, name, value)

    return call


def _processes(pid):
    def call(handle, count, room):
        count._obj.value = 1
        if room is None:  # The first call asks only how many there are.
            return pynvml.NVML_ERROR_INSUFFICIENT_SIZE
        room[0].pid, room[0].usedGpuMemory = pid, 61 * GB
        return pynvml.NVML_SUCCESS

    return call
