"""What a checkpoint folder holds, in each layout that the Trainer saves."""

import json
import zipfile

import pytest

from tests.support.builders import THEN
from tests.support.watches import RefusingStore, written
from tsmon.demo.writer import model_file_bytes, safetensors_bytes
from tsmon.model.checkpoint import Flaw
from tsmon.sources.checkpoints.contents import Contents, inspect
from tsmon.storage.store import Store

REST = "optimizer.pt scheduler.pt"
INDEX, SHARD = "model.safetensors.index.json", "model-00001-of-00002.safetensors"
SHARDS = SHARD, "model-00002-of-00002.safetensors"
ZERO = "global_step9/mp_rank_00_model_states.pt global_step9/zero_pp_rank_0_optim_states.pt"
ADAPTER = "adapter_model.safetensors"
UNTRAINED = safetensors_bytes({"lora_B.weight": [0.0]})
CUT = "the file is cut short"


def inspected(folder, files, store=None):
    for name, content in files.items():
        written(folder / name, content)
    return inspect(store or Store(), folder)


LAYOUTS = {
    "full": (f"model.safetensors {REST}", "full", ()),
    "only the model": ("pytorch_model.bin", "full", ("optimizer", "scheduler")),
    "no weights": (REST, "", ("weights",)),
    "adapter": (f"{ADAPTER} {REST}", "PEFT", ()),
    "named adapter": (f"policy/{ADAPTER} {REST}", "PEFT", ()),
    "shards": (f"{' '.join(SHARDS)} {INDEX} {REST}", "sharded", ()),
    "a shard less": (f"{SHARD} {INDEX} {REST}", "sharded", ("weights",)),
    "no index": (f"{' '.join(SHARDS)} {REST}", "sharded", ("weights",)),
    "only the index": (f"{INDEX} {REST}", "sharded", ("weights",)),
    "FSDP": ("pytorch_model_fsdp.bin optimizer.bin scheduler.pt", "FSDP", ()),
    "FSDP by rank": (f"pytorch_model_rank0.bin {REST}", "FSDP", ()),
    "DeepSpeed": (f"{ZERO} latest", "DeepSpeed", ()),
    "no latest": (ZERO, "DeepSpeed", ("`latest` file",)),
}


@pytest.mark.parametrize(("names", "layout", "missing"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_layout_and_what_it_lacks(tmp_path, names, layout, missing):
    index = json.dumps({"weight_map": dict(enumerate(SHARDS))})
    files = {name: index if name == INDEX else "x" for name in names.split()}
    contents = inspected(tmp_path, files | {"trainer_state.json": "x"})
    assert (contents.layout, contents.missing(ranks=1)) == (layout, missing)


def test_an_empty_file_is_no_part_but_an_empty_marker_counts(tmp_path):
    written(tmp_path / "checkpoint-is-incomplete.txt", at=THEN + 9)
    files = {"trainer_state.json": "{}", "latest": "x", "scheduler.pt": ""}
    flaws = (Flaw("scheduler", "scheduler.pt", "the file is empty"),)
    parts = frozenset({"state", "`latest` file"})
    expected = Contents(3, THEN + 9, "", parts, marked_incomplete=True, flaws=flaws)
    assert inspected(tmp_path, files) == expected


def test_the_first_flaw_of_each_part_is_given(tmp_path, monkeypatch):
    entries = Store.entries
    monkeypatch.setattr(Store, "entries", lambda *words: sorted(entries(*words), reverse=True))
    names = (*SHARDS, "scaler.pt", "scheduler.pt", "rng_state.pth")
    contents = inspected(tmp_path, {name: model_file_bytes(name)[:-1] for name in names})
    assert contents.flaws == (
        Flaw("weights", SHARD, CUT),
        Flaw("optimizer", "scaler.pt", CUT),
        Flaw("scheduler", "scheduler.pt", CUT),
        Flaw("random state", "rng_state.pth", CUT),
    )


@pytest.mark.parametrize(
    ("files", "flaws"),
    [
        ({f"a/{ADAPTER}": UNTRAINED}, [(f"a/{ADAPTER}", True)]),
        ({f"a/{ADAPTER}": UNTRAINED, ADAPTER: model_file_bytes(ADAPTER)}, []),
        ({f"a/{ADAPTER}": model_file_bytes(ADAPTER), ADAPTER: UNTRAINED}, [(ADAPTER, True)]),
        (
            {f"a/{ADAPTER}": UNTRAINED[:-1], ADAPTER: model_file_bytes(ADAPTER)},
            [(f"a/{ADAPTER}", False)],
        ),
    ],
    ids=["alone", "a reference", "the main one", "a cut reference"],
)
def test_only_a_named_adapter_beside_a_trained_one_may_be_untrained(tmp_path, files, flaws):
    assert [(flaw.file, flaw.is_hollow) for flaw in inspected(tmp_path, files).flaws] == flaws


def test_an_untrained_reference_hides_no_flaw_of_another_adapter(tmp_path):
    sound = model_file_bytes(ADAPTER)
    files = {ADAPTER: sound, f"a/{ADAPTER}": UNTRAINED, f"b/{ADAPTER}": sound[:-1]}
    assert inspected(tmp_path, files).flaws == (Flaw("weights", f"b/{ADAPTER}", CUT),)


@pytest.mark.parametrize(
    ("name", "is_hollow"), [("adapter_model.bin", True), ("scheduler.pt", False)]
)
def test_of_torchs_files_only_an_adapter_must_hold_tensors(tmp_path, name, is_hollow):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("archive/data.pkl", "x")
    assert [flaw.is_hollow for flaw in inspected(tmp_path, {}).flaws] == [True] * is_hollow


def test_a_file_that_may_not_be_read_is_no_flaw(tmp_path):
    store = RefusingStore(tmp_path / "model.safetensors")
    assert inspected(tmp_path, {"model.safetensors": "x"}, store).flaws == ()
