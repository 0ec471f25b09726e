"""What a Trainer's model is trained to do, and which tokens are special to it."""

from __future__ import annotations

from typing import Any, NamedTuple

CAUSAL, SEQ2SEQ, CLASSIFIER, OTHER = "causal", "seq2seq", "classifier", "other"

_CAUSAL_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_CLASSIFIER_ENDINGS = (
    *("ForSequenceClassification", "ForImageClassification"),
    *("ForAudioClassification", "ForVideoClassification"),
)
# These have an LMHeadModel too, which fills in gaps.
_NOT_CAUSAL = ("xlnet", "xlm", "flaubert")


class TrainingTask(NamedTuple):
    """What must be known of a job to judge its rows."""

    kind: str = OTHER
    tokenizer: Any = None
    bos: int | None = None
    pad: int | None = None
    eos: frozenset[int] = frozenset()
    end_marks: frozenset[int] = frozenset()
    """The EOS, and any other special token with which a chat template may end a turn."""
    has_stock_loss: bool = True
    """False if the job's own code may shift or mask the labels after the collator."""
    is_packed: bool = False
    is_sorted_by_length: bool = False
    max_length: int | None = None


def task_of(trainer: Any) -> TrainingTask:
    """Return what a Trainer trains."""
    model, arguments = bare_model(trainer.model), trainer.args
    tokenizer = _tokenizer_of(trainer)
    config = getattr(model, "config", None)
    sources = (tokenizer, config, getattr(model, "generation_config", None))
    bos, pad = (next(iter(_ids(sources, name)), None) for name in ("bos", "pad"))
    size = getattr(config, "vocab_size", None) or float("inf")
    # A small model that is made from a default configuration has an EOS beyond its vocabulary.
    eos = {token for token in _ids(sources, "eos") + _ids(sources, "sep") if token < size}
    special = set(getattr(tokenizer, "added_tokens_decoder", ()))
    sampling = getattr(arguments, "train_sampling_strategy", "random")
    return TrainingTask(
        _kind_of(model),
        tokenizer,
        bos,
        pad,
        eos=frozenset(eos),
        end_marks=frozenset(eos | (special - {bos, pad, *_ids(sources, "unk")})),
        has_stock_loss=_has_stock_loss(trainer, model),
        is_packed=bool(getattr(arguments, "packing", False)),
        is_sorted_by_length=bool(getattr(arguments, "group_by_length", False))
        or sampling not in ("random", "sequential"),
        max_length=getattr(arguments, "max_length", None),
    )


def bare_model(model: Any) -> Any:
    """Return the model inside the wrappers of `torch.compile` and PEFT."""
    model = getattr(model, "_orig_mod", model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def is_named(model: Any, endings: tuple[str, ...]) -> bool:
    """Return whether the name of a model's class, or of a base class, has one of these endings."""
    return any(base.__name__.endswith(endings) for base in type(model).__mro__)


def package_of(code: Any) -> str:
    """Return the top-level package that defines a class or a function."""
    return str(getattr(code, "__module__", "")).partition(".")[0]


def _kind_of(model: Any) -> str:
    config = getattr(model, "config", None)
    if is_named(model, _CLASSIFIER_ENDINGS):
        return CLASSIFIER
    if getattr(config, "is_encoder_decoder", False):
        return SEQ2SEQ if is_named(model, ("GenerationMixin",)) and model.can_generate() else OTHER
    if is_named(model, _CAUSAL_ENDINGS) and getattr(config, "model_type", "") not in _NOT_CAUSAL:
        return CAUSAL
    return OTHER


def _tokenizer_of(trainer: Any) -> Any:
    collator = trainer.data_collator
    for holder in (trainer.processing_class, collator, getattr(collator, "processor", None)):
        for candidate in (holder, getattr(holder, "tokenizer", None)):
            if hasattr(candidate, "convert_ids_to_tokens"):
                return candidate
    return None


def _ids(sources: tuple[Any, ...], name: str) -> list[int]:
    """Return the ids that a tokenizer and configurations give to one kind of special token."""
    ids: list[Any] = []
    for source in sources:
        value = getattr(source, f"{name}_token_id", None)
        ids += value if isinstance(value, (list, tuple)) else [value]
    return [token for token in ids if isinstance(token, int)]


def _has_stock_loss(trainer: Any, model: Any) -> bool:
    """Return whether Transformers or TRL computes the loss, from unshifted labels."""
    steps = (type(trainer).training_step, trainer.compute_loss, type(model).forward)
    if not all(package_of(step) in ("transformers", "trl") for step in steps):
        return False
    # The decoder of BART and its kin, when trained alone, takes labels that are shifted already.
    is_lone_decoder = hasattr(model.config, "decoder_layers") and _kind_of(model) == CAUSAL
    return not is_lone_decoder and not getattr(trainer, "compute_loss_func", None)
