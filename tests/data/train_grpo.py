"""Trains a tiny GRPO policy with TRL, on the CPU: `python train_grpo.py OUTPUT_DIR`.

The folder `grpo` beside this file holds the last state and three files of completions that it
wrote with trl 1.20.0 and transformers 5.27.1. The reward for brevity has a flaw on purpose: it
pays most for no answer at all.
"""

import sys

from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

WORDS = ["<pad>", "<eos>", "What", "is", "plus", "?", "It", "makes", *"0123456789"]
LONGEST_ANSWER = 10


def correct(completions, answer, **_):
    return [float(right in text.split()) for text, right in zip(completions, answer, strict=True)]


def brevity(completions, **_):
    return [0.5 * (1 - len(text.split()) / LONGEST_ANSWER) for text in completions]


def tokenizer():
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>")


def main(output_dir):
    set_seed(0)
    sums = [(left, right) for left in range(5) for right in range(5)]
    rows = [{"prompt": f"What is {a} plus {b}?", "answer": str(a + b)} for a, b in sums]
    shape = LlamaConfig(
        vocab_size=len(WORDS),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        pad_token_id=0,
        bos_token_id=None,
        eos_token_id=1,
    )
    LlamaForCausalLM(shape).save_pretrained(f"{output_dir}-base")
    arguments = GRPOConfig(
        output_dir,
        max_steps=200,
        learning_rate=1e-3,
        per_device_train_batch_size=16,
        num_generations=4,
        max_completion_length=LONGEST_ANSWER,
        beta=0.02,
        logging_steps=5,
        save_steps=100,
        log_completions=True,
        num_completions_to_print=1,
        gradient_checkpointing=False,
        use_cpu=True,
        bf16=False,
    )
    GRPOTrainer(
        f"{output_dir}-base",
        [correct, brevity],
        arguments,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer(),
    ).train()


if __name__ == "__main__":
    main(sys.argv[1])
