"""What the checks of a job's first steps cost. It needs the `trainer` extra and `datasets`.

The model has the shape of SmolLM2-135M and is in bf16, so that every check has work to do. The
training set is a million rows on disk, none of which is in the eval set, so all of it is searched.
"""

import sys
import tempfile
import time
from collections import Counter

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments
from transformers.trainer_callback import PrinterCallback

import tsmon
from tsmon.recorder.inside.inspector import Inspector

ROWS = 1_000_000
ROWS_A_BATCH = 1000
TRAINED_TOKENS = 16
STEPS = 15
TARGET_SECONDS = 0.5
SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}


def stored_rows(path, rows, tokens, seed):
    generator = np.random.default_rng(seed)
    offsets = np.arange(0, (ROWS_A_BATCH + 1) * tokens, tokens, dtype=np.int32)
    schema = pa.schema({"input_ids": pa.list_(pa.int32())})
    with pa.ipc.new_stream(path, schema) as writer:
        for _ in range(rows // ROWS_A_BATCH):
            ids = generator.integers(3, SMOLLM2["vocab_size"], ROWS_A_BATCH * tokens, np.int32)
            writer.write(pa.record_batch([pa.ListArray.from_arrays(offsets, ids)], schema=schema))
    return Dataset.from_file(path).shuffle(seed)


def collate(rows):
    ids = torch.tensor([row["input_ids"] for row in rows])
    return {"input_ids": ids, "labels": ids}


class BriefTrainer(Trainer):
    """The checks see whole rows, but the model only their start, which a CPU can train on."""

    def _prepare_inputs(self, inputs):
        return {name: tensor[:1, :TRAINED_TOKENS] for name, tensor in inputs.items()}


def time_the_inspector(seconds_by_step, trainer, records):
    def timed(method):
        def call(*arguments):
            began = time.process_time()
            result = method(*arguments)
            seconds_by_step[trainer.state.global_step] += time.process_time() - began
            if result:
                records.append(result)
            return result

        return call

    for name in ("take_batch", "take_event", "record"):
        setattr(Inspector, name, timed(getattr(Inspector, name)))


def main(tokens):
    torch.set_num_threads(1)
    tsmon.record()
    seconds_by_step, records = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, max_steps=STEPS, save_strategy="no", disable_tqdm=True, use_cpu=True
        )
        trainer = BriefTrainer(
            LlamaForCausalLM(LlamaConfig(**SMOLLM2)).to(torch.bfloat16),
            arguments,
            data_collator=collate,
            train_dataset=stored_rows(f"{folder}/train.arrow", ROWS, tokens, seed=0),
            eval_dataset=stored_rows(f"{folder}/eval.arrow", ROWS // 100, tokens, seed=1),
        )
        trainer.remove_callback(PrinterCallback)
        time_the_inspector(seconds_by_step, trainer, records)
        trainer.train()
    (record,) = records
    later = sum(seconds for step, seconds in seconds_by_step.items() if step > record["step"])
    print(
        f"{record['weights']:,} weights, {ROWS:,} rows of {tokens} tokens: "
        f"{seconds_by_step.total():.2f} s in all, target {TARGET_SECONDS}; "
        f"{later} s after step {record['step']}; skipped: {record['skipped']}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 512)
