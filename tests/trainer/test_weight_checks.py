"""The recorder's checks of weights, on a few real tensors and with no Trainer."""

import math
from types import SimpleNamespace as Fields

import pytest

from tsmon.recorder.inside.idle import IdleTensors
from tsmon.recorder.inside.inspector import Inspector
from tsmon.recorder.inside.notes import CannotCheck, InspectionNotes
from tsmon.recorder.inside.updates import RoundedUpdates, sample_of
from tsmon.recorder.weights import has_nan_weights

pytestmark = pytest.mark.trainer


@pytest.fixture(autouse=True)
def _import_torch():
    """Only now, since the file is also collected where there is no torch."""
    global torch
    import torch


def weight(*shape, value=1.0, dtype="float32", is_trained=True):
    values = torch.full(shape or (1,), value, dtype=getattr(torch, dtype))
    return torch.nn.Parameter(values, requires_grad=is_trained)


def module(name="Net", package="__main__", /, *, is_loaded=False, **parts):
    made = type(name, (torch.nn.Module,), {"__module__": package})()
    for part_name, part in parts.items():
        setattr(made, part_name, part)
    return loaded(made) if is_loaded else made


def loaded(part):
    part._is_hf_initialized = True
    return part


def optimizer_of(tensors, name="AdamW", package="torch.optim", **rates):
    optimizer = type(name, (), {"__module__": package})()
    optimizer.param_groups = [{"params": list(tensors), "lr": 1e-3} | rates]
    return optimizer


def give_gradients(model, *, except_for=()):
    for name, tensor in model.named_parameters():
        has_one = tensor.requires_grad and not any(part in name for part in except_for)
        tensor.grad = torch.ones_like(tensor) if has_one else None


def idle_counts(model, unused=((),) * 3, left_out=(), moved=()):
    """The counts that are not 0. `unused` has each step's names that get no gradient."""
    tensors = dict(model.named_parameters())
    optimizer = optimizer_of(tensor for name, tensor in tensors.items() if name not in left_out)
    optimizer.param_groups.insert(0, {"params": []})
    idle, notes = IdleTensors(Fields(model=model, optimizer=optimizer)), InspectionNotes()
    for step, names in enumerate(unused):
        give_gradients(model, except_for=names)
        idle.before_update()
        for name in moved if step == 0 else ():
            tensors[name].data += 1
    idle.count(notes)
    return {name: count for name, count in notes.counts.items() if count}


def unused_tensors(count, first):
    return {"unused_tensors": count, "first_unused_tensor": first}


def test_a_tensor_is_unused_if_it_is_trainable_and_no_step_gives_it_a_gradient():
    head = module(never=weight(), nor=weight(), late=weight(), early=weight())
    model = module(used=weight(), frozen=weight(is_trained=False), head=head)
    steps = [("never", "nor", "late"), ("head",), ("never", "nor", "early")]
    assert idle_counts(model, steps) == unused_tensors(2, "head.never")


def test_of_a_librarys_model_only_the_layers_that_the_job_has_attached_can_be_unused():
    pooler, attached = module(idle=weight(), is_loaded=True), module(idle=weight())
    body = module(
        "Bert", "transformers.bert", idle=weight(), pooler=pooler, extra=attached, is_loaded=True
    )
    tower = module("Vit", "timm.models", layer=module(idle=weight()))
    pattern = module("TransformerEncoderLayer", idle=weight())
    model = module(used=weight(), body=body, tower=tower, pattern=pattern)
    assert idle_counts(model, [("idle",)] * 3) == unused_tensors(1, "body.extra.idle")


@pytest.mark.parametrize(
    ("unused", "counts"), [("lora_", unused_tensors(2, "lora_A")), ("lora_A", {})]
)
def test_adapters_are_unused_only_if_all_the_trained_ones_are(unused, counts):
    adapters = {"lora_A": weight(), "lora_B": weight(), "lora_old": weight(is_trained=False)}
    model = module("PeftModel", "peft", head=weight(), **adapters)
    assert idle_counts(model, [(unused,)] * 3) == counts


def test_a_tensor_is_outside_the_optimizer_if_it_has_a_gradient_and_never_moves():
    frozen = weight(is_trained=False)
    model = module(body=weight(9), frozen=frozen, moved=weight(), first=weight(), second=weight())
    counts = idle_counts(model, left_out=["frozen", "moved", "first", "second"], moved=["moved"])
    assert counts == {"tensors_outside_optimizer": 2, "first_tensor_outside_optimizer": "first"}


@pytest.mark.parametrize(("head", "is_slip"), [(24, False), (25, True), (0, True)])
def test_to_optimize_only_a_small_part_is_a_choice(head, is_slip):
    counts = idle_counts(module(body=weight(100), head=weight(head)), left_out=["body"])
    assert ("tensors_outside_optimizer" in counts) is is_slip


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"unused": [()] * 2}, "under 3 steps"),
        ({"left_out": ["only"]}, "its own copy"),
        ({"unused": [("only",)] * 3}, "gradients are gone"),
    ],
)
def test_idle_tensors_are_not_counted_on_too_little_evidence(options, reason):
    with pytest.raises(CannotCheck, match=reason):
        idle_counts(module(only=weight()), **options)


def classifier(name="BertForSequenceClassification", biases=(0, 0), marked=(), trained=()):
    tensors = {"weight": weight(is_trained="weight" in trained)}
    for place, bias in enumerate(biases):
        tensors[f"layer{place}_bias"] = weight(value=bias, is_trained=False)
    body = module(other=weight(), body=weight())
    for part in marked:
        loaded(tensors.get(part, body.body))
    return module(name, "transformers", base_model=body, head=module(**tensors))


HEADS = {
    "biases of zero": ({}, 3),
    "a bias that was trained": ({"biases": (0, 0.1)}, 0),
    "a trainable part": ({"trained": ["weight"]}, 0),
    "loaded from a checkpoint": ({"marked": ["weight"]}, 0),
    "no bias, and only the body is loaded": ({"biases": (), "marked": ["body"]}, 1),
    "no bias, and nothing tells": ({"biases": ()}, 0),
    "a language model": ({"name": "LlamaForCausalLM"}, 0),
}


@pytest.mark.parametrize(("options", "tensors"), HEADS.values(), ids=HEADS)
def test_a_head_is_idle_only_if_it_is_frozen_and_new(options, tensors):
    expected = {"frozen_head_tensors": tensors, "first_frozen_head_tensor": "head.weight"}
    assert idle_counts(classifier(**options)) == (expected if tensors else {})


def test_a_classifier_of_the_jobs_own_making_has_no_known_head():
    model = module("NetForClassification", body=weight(), bias=weight(value=0, is_trained=False))
    assert idle_counts(model) == {}


def rounded_counts(optimizer, changes=(0,), rates=()):
    """`changes` says how many values of the first tensor each step changes."""
    updates, notes = RoundedUpdates(Fields(optimizer=optimizer)), InspectionNotes()
    group = optimizer.param_groups[0]
    for step, count in enumerate(changes):
        group["lr"] = rates[step] if rates else group["lr"]
        updates.before_update()
        group["params"][0].data.view(-1)[:count] += 1
        updates.after_update()
    updates.count(notes)
    return notes.counts


def matrix(*shape, dtype="bfloat16", value=1.0):
    tensor = weight(*shape or (2, 5), dtype=dtype, value=value)
    tensor.grad = torch.ones_like(tensor)
    return tensor


def changed(count, of, *, is_estimated=False):
    return {"sampled_weights": of, "changed_weights": count, "is_change_estimated": is_estimated}


def test_the_best_of_three_steps_counts():
    assert rounded_counts(optimizer_of([matrix()]), [2, 4, 3, 9]) == changed(4, of=10)


def test_the_best_step_is_the_one_that_changed_the_largest_share():
    tensor, notes = matrix(), InspectionNotes()
    updates = RoundedUpdates(Fields(optimizer=optimizer_of([tensor])))
    for moved in (3, 2):
        updates.before_update()
        tensor.data[0, :moved] += 1
        updates.after_update()
        tensor.grad[1] = 0
    updates.count(notes)
    assert notes.counts == changed(2, of=5)


def test_only_16_bit_values_of_matrices_with_a_dense_gradient_are_sampled():
    first, sparse, frozen = matrix(), matrix(), weight(2, 5, dtype="bfloat16")
    first.grad[0, :3], sparse.grad = 0, sparse.grad.to_sparse()
    others = [matrix(dtype="float16"), matrix(2, 2, dtype="float32"), matrix(50), sparse, frozen]
    assert rounded_counts(optimizer_of([first, *others]), [5]) == changed(2, of=17)


@pytest.mark.parametrize(("wide_columns", "counts"), [(4, changed(0, of=10)), (5, {})])
def test_only_a_model_that_is_mostly_of_16_bits_is_checked(wide_columns, counts):
    assert (
        rounded_counts(optimizer_of([matrix(), matrix(2, wide_columns, dtype="float32")])) == counts
    )


def test_an_optimizer_that_may_make_up_for_rounding_matters_only_with_16_bits():
    assert rounded_counts(optimizer_of([matrix(dtype="float32")], package="optimi")) == {}
    inner = optimizer_of([matrix()], package="optimi")
    with pytest.raises(CannotCheck, match="make up for rounding"):
        rounded_counts(inner)


def test_the_optimizer_inside_accelerates_wrapper_decides():
    wrapper = optimizer_of([matrix()], "AcceleratedOptimizer", "accelerate")
    wrapper.optimizer = optimizer_of([])
    assert rounded_counts(wrapper, [3]) == changed(3, of=10)


@pytest.mark.parametrize("peak", ["initial_lr", "max_lr"])
@pytest.mark.parametrize(
    ("rates", "counts"),
    [([None, 0.49e-3], changed(12, of=22, is_estimated=True)), ([0, 0.5e-3], changed(3, of=22))],
    ids=["warming up", "near the peak"],
)
def test_in_a_warmup_the_change_at_the_peak_is_worked_out(peak, rates, counts):
    # At 1e-3, a weight of 1 moves with 11 bits but not with 8, and a small one moves with 8.
    tensors = [
        matrix(),
        matrix(2, 2, value=0.125),
        matrix(2, 3, dtype="float16"),
        matrix(1, 2, value=0),
    ]
    assert rounded_counts(optimizer_of(tensors, **{peak: 1e-3}), [0, 3], rates) == counts


def test_a_step_is_near_the_peak_only_if_each_group_is():
    optimizer = optimizer_of([matrix()], "SGD")
    optimizer.param_groups.append({"params": [matrix()], "lr": 1e-4, "initial_lr": 1e-3})
    with pytest.raises(CannotCheck, match="near the peak"):
        rounded_counts(optimizer, [3])


def test_a_large_model_is_sampled_in_both_of_two_alternating_matrices():
    tensors = [matrix(1, 1 + place % 2) for place in range(132)]
    assert rounded_counts(optimizer_of(tensors)) == changed(0, of=22 * 1 + 22 * 2)


def test_a_sample_of_a_large_tensor_is_small_and_has_every_column():
    sample = sample_of(torch.arange(4.0).repeat(256, 1))
    assert (len(sample), set(sample)) == (205, {0, 1, 2, 3})


def test_the_inspector_looks_at_the_weights_on_either_side_of_each_update():
    model = module(used=weight(2, 5, dtype="bfloat16"), spare=weight())
    sizes = {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 1}
    trainer = Fields(
        model=model, args=Fields(device=Fields(type="cpu"), **sizes), eval_dataset=None
    )
    vars(trainer).update(is_deepspeed_enabled=False, is_fsdp_enabled=False, compute_loss=None)
    vars(trainer).update(data_collator=None, processing_class=None, state=Fields(global_step=3))
    trainer.optimizer = optimizer_of(model.parameters())
    inspector = Inspector(type("Trainer", (Fields,), {"training_step": None})(**vars(trainer)))
    inspector.take_event("on_train_begin")
    for _ in range(3):
        give_gradients(model, except_for=["spare"])
        inspector.take_event("on_pre_optimizer_step")
        model.used.data[0] += 1
        inspector.take_event("on_optimizer_step")
    assert inspector.record().items() >= (changed(5, of=10) | unused_tensors(1, "spare")).items()


@pytest.mark.parametrize(
    ("value", "is_trained", "has_nan"),
    [(math.nan, True, True), (math.nan, False, False), (math.inf, True, False)],
)
def test_only_a_trainable_nan_ruins_the_weights(value, is_trained, has_nan):
    last = weight(3, is_trained=is_trained)
    last.data[1] = value
    assert has_nan_weights(module(empty=weight(0), sound=weight(), last=last)) is has_nan


def test_of_a_sharded_weight_this_ranks_part_is_read():
    part = torch.tensor([math.nan])
    zero_3 = Fields(requires_grad=True, ds_tensor=part)
    fsdp_2 = Fields(requires_grad=True, detach=lambda: Fields(to_local=lambda: part))
    assert has_nan_weights(Fields(parameters=lambda: [zero_3]))
    assert has_nan_weights(Fields(parameters=lambda: [fsdp_2]))
