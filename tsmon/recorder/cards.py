"""Asks NVML about one card, for the recorder and for a watcher alike."""

from __future__ import annotations

from typing import Any

_MILLIWATTS = 1000


def ask(nvml: Any, question: str, *arguments: object) -> Any:
    """Return what the call `nvmlDeviceGet<question>` gives, or None if it fails.

    Each figure can be missing by itself: utilisation under MIG, memory on unified cards.
    """
    try:
        answer = getattr(nvml, f"nvmlDeviceGet{question}")(*arguments)
    except nvml.NVMLError:
        return None
    # Older bindings install a module of the same name, and give their texts as bytes.
    return answer.decode(errors="replace") if isinstance(answer, bytes) else answer


def figures_of(nvml: Any, card: object) -> dict[str, Any]:
    """Return a card's name and figures, under the names that they have in the JSON."""
    rates, power = ask(nvml, "UtilizationRates", card), ask(nvml, "PowerUsage", card)
    memory = _memory(nvml, card)
    return {
        "name": ask(nvml, "Name", card),
        "utilization_percent": rates and rates.gpu,
        "memory_used_bytes": memory and memory.used,
        "memory_total_bytes": memory and memory.total,
        "power_watts": power and power / _MILLIWATTS,
        "temperature_celsius": ask(nvml, "Temperature", card, nvml.NVML_TEMPERATURE_GPU),
    }


def _memory(nvml: Any, card: object) -> Any:
    """Return a card's memory, without the driver's own reserve if the driver can tell that."""
    version = getattr(nvml, "nvmlMemory_v2", None)
    memory = ask(nvml, "MemoryInfo", card, version) if version else None
    return memory or ask(nvml, "MemoryInfo", card)
