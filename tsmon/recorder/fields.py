"""The arguments that may be recorded or shown. Any other could be a secret, like the hub token."""

TRAINING_FIELDS = (
    *("learning_rate", "lr_scheduler_type", "warmup_steps", "warmup_ratio", "num_train_epochs"),
    *("max_steps", "per_device_train_batch_size", "per_device_eval_batch_size"),
    *("gradient_accumulation_steps", "world_size", "optim", "weight_decay", "adam_beta1"),
    *("adam_beta2", "adam_epsilon", "max_grad_norm", "label_smoothing_factor"),
    *("neftune_noise_alpha", "fp16", "bf16", "tf32", "gradient_checkpointing", "torch_compile"),
    *("seed", "data_seed", "logging_strategy", "logging_steps", "logging_nan_inf_filter"),
    *("eval_strategy", "eval_steps", "save_strategy", "save_steps", "save_total_limit"),
    "enable_jit_checkpoint",
    *("save_only_model", "load_best_model_at_end", "metric_for_best_model", "greater_is_better"),
    *("report_to", "output_dir", "logging_dir", "beta", "loss_type", "max_length", "packing"),
    *("max_seq_length", "max_prompt_length", "max_completion_length", "num_generations"),
    *("temperature", "epsilon", "cosine_constant_lr_ratio"),
)
SCHEDULER_FIELDS = (
    *("num_cycles", "min_lr", "min_lr_rate", "num_stable_steps", "num_decay_steps", "power"),
    "patience",
)
MODEL_FIELDS = {
    "_name_or_path": "model",
    "base_model_name_or_path": "model",
    "model_type": "model_type",
    "architectures": "architecture",
    "problem_type": "problem_type",
    "task_type": "task_type",
    "vocab_size": "vocab_size",
    "transformers_version": "transformers_version",
    "peft_type": "peft_type",
    "r": "lora_r",
    "lora_alpha": "lora_alpha",
    "lora_dropout": "lora_dropout",
    "target_modules": "lora_targets",
    "use_dora": "use_dora",
}
"""tsmon's name for each field of a model's or an adapter's configuration."""
PARALLEL_FIELDS = ("deepspeed", "deepspeed_plugin", "fsdp")
"""The arguments of which only the presence is kept, since they can hold whole configurations."""
