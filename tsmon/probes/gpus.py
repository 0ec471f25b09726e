"""Which of the host's GPUs a job uses, or why that cannot be told."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tsmon.machine import processes
from tsmon.machine.nvml import Card
from tsmon.machine.streams import open_devices
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Gpu

# A card that holds and does less has nothing on it but the driver's own share, or a desktop.
_SPARE_MEMORY_SHARE = 0.1
_SPARE_LOAD_PERCENT = 20
# CUDA opens this, and a mere query of the driver does not.
_CUDA_DEVICE = "/dev/nvidia-uvm"
# Under WSL, all cards lie behind this one file.
_WSL_DEVICE = "/dev/dxg"
_OTHER_DEVICES = {"/dev/kfd": "an AMD GPU", "/dev/accel": "a TPU or the like"}


class JobGpus(NamedTuple):
    used: tuple[Gpu, ...] = ()
    spare: tuple[Gpu, ...] = ()
    """The GPUs that nobody uses, if the job is known to use none."""
    why_none: str = ""


def gpus_of(job: Job, pids: Collection[int], cards: Sequence[Card] | None) -> JobGpus:
    """Return the GPUs of a job with these processes. `cards` is None if the driver is silent."""
    if cards is None:
        return JobGpus(why_none="NVIDIA's driver has not answered.")
    if named := tuple(card.gpu for card in cards if not card.pids.isdisjoint(pids)):
        return JobGpus(named)
    devices = {device for rank in job.ranks for device in open_devices(rank)}
    for prefix, kind in _OTHER_DEVICES.items():
        if any(device.startswith(prefix) for device in devices):
            return JobGpus(why_none=f"It runs on {kind}, and tsmon reads only NVIDIA's GPUs.")
    if not cards:
        return JobGpus(why_none="No NVIDIA GPU was found on this host.")
    if devices.isdisjoint((_CUDA_DEVICE, _WSL_DEVICE)):
        spare = tuple(card.gpu for card in cards if _is_spare(card))
        return JobGpus(spare=spare, why_none="It has not opened a GPU.")
    if found := _by_devices(job, devices, cards):
        return JobGpus(found)
    return JobGpus(why_none="It uses CUDA, but the driver does not tell on which GPU.")


def _by_devices(job: Job, devices: Collection[str], cards: Sequence[Card]) -> tuple[Gpu, ...]:
    """Return a job's GPUs by the device files that it has open, or none if unsure.

    This is for containers and WSL, where the driver does not list the job's processes.
    """
    opened = [card for card in cards if card.device in devices or _WSL_DEVICE in devices]
    visible = _visible(opened, cards, processes.environment(job.ranks[0]))
    in_use = [card for card in (opened if visible is None else visible) if not _is_spare(card)]
    # Each rank has a card of its own, so any further card that is in use could be another job's.
    if visible is None and len(in_use) > len(job.ranks):
        return ()
    return tuple(card.gpu for card in in_use)


def _visible(
    opened: Sequence[Card], cards: Sequence[Card], variables: Mapping[str, str]
) -> list[Card] | None:
    """Return the opened cards that `CUDA_VISIBLE_DEVICES` names, or None if it does not tell."""
    value = variables.get("CUDA_VISIBLE_DEVICES")
    if value is None or "MIG-" in value:  # A slice's name does not tell its card.
        return None
    words = [word.strip() for word in value.split(",")]
    if any(map(str.isdigit, words)) and not _are_counted_alike(cards, variables):
        return None
    uuids = tuple(word for word in words if word.startswith("GPU-"))
    named = [card for card in opened if (card.uuid or "").startswith(uuids)]
    return named or [card for card in opened if str(card.gpu.index) in words]


def _are_counted_alike(cards: Sequence[Card], variables: Mapping[str, str]) -> bool:
    """Return whether CUDA, which puts the fastest card first, counts them by the bus like NVML."""
    names = {card.gpu.name for card in cards}
    return len(names) == 1 or variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def _is_spare(card: Card) -> bool:
    """Return whether a card has no process on it, next to no load and next to nothing in memory."""
    used, total = card.gpu.memory_used_bytes, card.gpu.memory_total_bytes
    is_busy = (card.gpu.utilization_percent or 0) >= _SPARE_LOAD_PERCENT
    is_empty = used is not None and used < _SPARE_MEMORY_SHARE * (total or 0)
    return is_empty and not (card.pids or is_busy)
