"""transformers' Trainer, with examples that are prepared ahead and a loss that the Student computes."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

import torch
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments
from transformers.trainer_callback import PrinterCallback, ProgressCallback

from bac_tasks.errors import BacError
from bac_tasks.models.devices import preparing_threads
from bac_tasks.parallel import map_ahead
from bac_tasks.shots import Shot

from .curriculum import Curriculum
from .recipe import Recipe
from .student import Example, Student

Prepare = Callable[[Shot], Example]
_MOST_UNSAVED_STEPS = 50


class _Schedule(torch.utils.data.Dataset):
    """All epochs' shots in one fixed order, so that a resumed run sees the same. Threads work ahead of a GPU."""

    def __init__(self, shots: Sequence[Shot], recipe: Recipe, prepare: Prepare, processes: int, workers: int) -> None:
        orders = (Random(f"{recipe.seed}/{epoch}").sample(shots, len(shots)) for epoch in range(recipe.epochs))
        self._order = [shot for order in orders for shot in order]
        self._prepare, self._stride, self._ahead = prepare, processes, recipe.batch + processes if workers else 0
        self.pool = ThreadPoolExecutor(workers or 1)
        self._started: dict[int, Future[Example]] = {}

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, place: int) -> Example:
        for coming in range(place, min(place + self._ahead, len(self)), self._stride):
            if coming not in self._started:
                self._started[coming] = self.pool.submit(self._prepare, self._order[coming])
        return self._started.pop(place).result() if self._ahead else self._prepare(self._order[place])


class _Checks(TrainerCallback):
    """Validates at even steps and at the last, and saves each of those, so that the best is always on disk."""

    def __init__(self, checks: int) -> None:
        self._checks = checks

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        now, before = (step * self._checks // state.max_steps for step in (state.global_step, state.global_step - 1))
        control.should_evaluate = now > before
        control.should_save = control.should_save or control.should_evaluate


class _FrozenInputs(TrainerCallback):
    """Checkpointing makes all input embeddings need gradients, which would run the vision tower backwards too."""

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any = None, **_: Any) -> None:
        model.get_base_model().disable_input_require_grads()


class _Progress(ProgressCallback):
    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if self.training_bar is not None and "eval_loss" in logs:
            self.training_bar.write(f"Step {state.global_step}: validation loss {logs['eval_loss']:.4f}")
        elif self.training_bar is not None and "loss" in logs:
            self.training_bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)


class LessonTrainer(Trainer):
    """A step's loss is the mean over all its shots' reply tokens, or replies, however they are dealt to processes."""

    loss_is_scaled_for_ga = True

    def __init__(
        self,
        tuned: Any,
        student: Student,
        curriculum: Curriculum,
        prepare: Prepare,
        recipe: Recipe,
        arguments: TrainingArguments,
    ) -> None:
        self._student, self._validation, self._prepare = student, curriculum.validation, prepare
        self.trainable = sum(weight.numel() for weight in tuned.parameters() if weight.requires_grad)
        self._workers = preparing_threads(student.model.device)
        self.schedule = _Schedule(curriculum.training, recipe, prepare, arguments.world_size, self._workers)
        super().__init__(
            tuned,
            arguments,
            data_collator=lambda examples: {"example": _Opaque(examples[0])},
            train_dataset=self.schedule,
            callbacks=[_FrozenInputs(), *[_Checks(recipe.checks)] * bool(self._validation)],
        )
        self._by_reply = recipe.average == "replies" or (
            recipe.average == "auto" and not self.model_accepts_loss_kwargs
        )
        for stock in (ProgressCallback, PrinterCallback):
            self.remove_callback(stock)
        self.add_callback(_Progress)

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> torch.Tensor:
        examples = [sample["example"].inside for sample in batch_samples]
        count = sum(example.replies if self._by_reply else example.tokens for example in examples)
        return self.accelerator.reduce(torch.tensor(count, device=device), "sum")

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = 1) -> Any:
        loss = self._student.loss(model, inputs["example"].inside, training=True, by_reply=self._by_reply)
        if not self.args.fp16 and not loss.isfinite():  # with float16, the gradient scaler deals with it
            raise BacError(f"the loss is {loss.item()} at step {self.state.global_step + 1}. Lower the learning rate.")
        return loss * self.args.world_size / num_items_in_batch  # gradients are averaged over the processes

    @torch.no_grad()
    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """Per token, with no shot counted twice to even out the processes."""
        mine = self._validation[self.args.process_index :: self.args.world_size]
        totals = torch.zeros(2, device=self.args.device)
        for example in map_ahead(self._prepare, mine, self._workers, self._workers):
            totals[0] += self._student.loss(self.model, example, training=False)
            totals[1] += example.tokens
        loss, tokens = self.accelerator.reduce(totals, "sum").tolist()
        if not math.isfinite(loss):
            raise BacError(f"the validation loss is {loss} at step {self.state.global_step}. Lower the learning rate.")
        metrics = {"eval_loss": loss / tokens}
        self.log(dict(metrics))
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics


class _Opaque:
    """Keeps the Trainer from taking an Example apart to move its pieces."""

    def __init__(self, inside: Example) -> None:
        self.inside = inside


def training_arguments(
    folder: Path, recipe: Recipe, model: Any, shots: int, processes: int, report_to: Sequence[str], name: str
) -> TrainingArguments:
    is_cuda, steps = model.device.type == "cuda", math.ceil(shots * recipe.epochs / recipe.batch)
    return TrainingArguments(
        output_dir=str(folder),
        run_name=name,
        report_to=list(report_to),
        seed=recipe.seed,
        use_cpu=model.device.type == "cpu",
        bf16=is_cuda and model.dtype == torch.bfloat16,
        fp16=is_cuda and model.dtype == torch.float16,
        activation_checkpointing=model.device.type != "cpu",  # on a CPU, time is scarcer than memory
        activation_checkpointing_kwargs={"use_reentrant": False},
        learning_rate=recipe.learning_rate,
        lr_scheduler_type="cosine",
        warmup_steps=math.ceil(recipe.warmup * steps) if steps > 1 else 0,  # a first step of warm-up learns nothing
        max_grad_norm=1.0,
        weight_decay=0.0,
        num_train_epochs=1,  # the schedule holds all the epochs
        train_sampling_strategy="sequential",
        per_device_train_batch_size=1,
        gradient_accumulation_steps=recipe.batch // processes,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        logging_steps=max(1, steps // 500),
        save_steps=_MOST_UNSAVED_STEPS,
        save_total_limit=2,
        metric_for_best_model="eval_loss",
        greater_is_better=False,
    )


def latest_checkpoint(folder: Path) -> str | None:
    """Its state is written last, so one that a kill cut short has none that can be read."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
            return str(checkpoint)
        except (OSError, ValueError):
            continue
    return None
