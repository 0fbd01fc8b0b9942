"""The one training loop: seeded, averaged, stopped early, and resumable after a kill."""

import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from tqdm import tqdm

from lungsdk.core.files import write_whole

CHECKPOINT_SECONDS = 60
WARM_UP_SHARE = 0.03
AVERAGED_SHARE = 0.05
CURVE_POINTS = 100
MOST_STEPS_A_POINT = 200


@dataclass(frozen=True)
class Watch:
    """Early stopping: look at the held-out `loss` `every` so many steps, and keep the best weights seen."""

    loss: Callable[[nn.Module], float]
    every: int
    patience: int  # looks without a new best


@dataclass(frozen=True)
class Stage:
    """One network's training. `batch` draws (*inputs, *targets); `loss` takes (output, *targets, progress)."""

    name: str
    network: nn.Module
    batch: Callable[[np.random.Generator], Sequence[np.ndarray | Tensor]]
    loss: Callable[..., Tensor]
    steps: int
    learning_rate: float
    weight_decay: float = 0.05
    inputs: int = 1  # how many of a batch's arrays the network takes
    optimiser: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW
    watch: Watch | None = None
    draws_ahead: bool = False  # in other processes, for a `batch` that uses the CPU alone and would starve a GPU
    seconds: float = math.inf  # where `steps` would take longer, the schedule is shortened to end on time


def fit(stage: Stage, checkpoints: Path, seed: int) -> np.ndarray:
    """Train `stage.network` in place, and leave it on the CPU holding the running average of its weights.

    Returns the learning curve: step, training loss and held-out loss (NaN if none is watched) in each row.
    """
    device = training_device()
    network = stage.network.to(device).train()
    state = _State(stage, checkpoints / f"{stage.name}.safetensors")
    average, weights = list(state.average.values()), list(_float_state(network).values())
    every = stage.watch.every if stage.watch else min(math.ceil(stage.steps / CURVE_POINTS), MOST_STEPS_A_POINT)
    saved_at, stepped_at, losses = time.monotonic(), None, []
    batches = _batches(stage, state.done, seed, device)
    with tqdm(None, stage.name, stage.steps, initial=state.done, mininterval=5) as bar:
        while not state.finished:
            before = state.progress
            losses.append(_step(stage, state, next(batches), device))
            now = time.monotonic()
            state.done += 1
            state.seconds += now - (stepped_at or now)  # not the first step, in which kernels are chosen and compiled
            stepped_at = now
            get_ema_multi_avg_fn(max(0.0, 1 - (state.progress - before) / AVERAGED_SHARE))(average, weights, None)
            bar.update()
            if state.done % every == 0 or state.progress == 1:
                state.observe(loss := torch.stack(losses).mean().item())
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                losses.clear()
            if now - saved_at > CHECKPOINT_SECONDS or state.finished:
                state.save()
                saved_at = time.monotonic()
    network.load_state_dict(state.best or state.average, strict=False)
    network.cpu().eval()
    return np.reshape(state.curve, (-1, 3))


def _batches(stage: Stage, start: int, seed: int, device: torch.device) -> Iterator[list[Tensor]]:
    """Seeding by step makes a resumed run draw the same batches as an unbroken one, in whichever process."""

    def draw(step: Any) -> tuple[list[Tensor], int]:
        rng = np.random.default_rng([seed, step])
        return [torch.as_tensor(array) for array in stage.batch(rng)], int(rng.integers(2**62))

    # Only a fork shares the training data without copying it.
    is_parallel = stage.draws_ahead and device.type == "cuda" and sys.platform == "linux"
    steps: Any = range(start, stage.steps)
    for batch, torch_seed in DataLoader(
        steps,
        batch_size=None,
        collate_fn=draw,
        num_workers=max(1, len(os.sched_getaffinity(0)) - 1) if is_parallel else 0,
        multiprocessing_context="fork" if is_parallel else None,
        pin_memory=is_parallel,
    ):
        torch.manual_seed(torch_seed)
        yield batch


def _step(stage: Stage, state: "_State", batch: list[Tensor], device: torch.device) -> Tensor:
    """Returns the loss unread, since reading it would make the next batch wait for the GPU."""
    optimiser, progress = state.optimiser, state.progress
    for group in optimiser.param_groups:
        warm_up = min(1, (progress + 1 / stage.steps) / WARM_UP_SHARE)
        group["lr"] = stage.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2
    batch = [tensor.to(device, non_blocking=True) for tensor in batch]
    with mixed_precision(device):
        outputs = stage.network(*batch[: stage.inputs])
    loss = stage.loss(outputs.float(), *batch[stage.inputs :], progress)
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(stage.network.parameters(), 5.0)
    optimiser.step()
    return loss.detach()


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    on_gpu = device.type == "cuda"
    fast = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


class _State:
    """All that a checkpoint holds. It is taken up from `path`, if that exists."""

    def __init__(self, stage: Stage, path: Path) -> None:
        self.stage, self.path, self.optimiser = stage, path, _optimiser(stage)
        self.average = _copied(_float_state(stage.network))
        self.best: dict[str, Tensor] = {}
        self.curve: list[list[float]] = []
        self.done, self.seconds = 0, 0.0
        if path.exists():
            self._resume()

    @property
    def progress(self) -> float:
        return min(1, max(self.done / self.stage.steps, self.seconds / self.stage.seconds))

    @property
    def finished(self) -> bool:
        if self.progress == 1:
            return True
        return bool(self.stage.watch and self.curve and self._looks_since_best() >= self.stage.watch.patience)

    def observe(self, training_loss: float) -> None:
        network, watch, held_out = self.stage.network, self.stage.watch, math.nan
        if watch:
            current = _copied(_float_state(network))
            network.load_state_dict(self.average, strict=False)
            with torch.no_grad():
                held_out = watch.loss(network.eval())
            network.train().load_state_dict(current, strict=False)
        self.curve.append([self.done, training_loss, held_out])
        if watch and self._looks_since_best() == 0:
            self.best = _copied(self.average)

    def save(self) -> None:
        loop = {"done": self.done, "seconds": self.seconds, "curve": self.curve}
        parts = {"loop": {name: torch.tensor(value, dtype=torch.float64) for name, value in loop.items()}}
        if self.finished:
            parts["average"] = self.best or self.average
        else:
            parts |= {"network": self.stage.network.state_dict(), "average": self.average, "best": self.best}
            parts |= self.optimiser.state_dict()["state"]
        tensors = {f"{part}/{name}": value.contiguous() for part, own in parts.items() for name, value in own.items()}
        write_whole(self.path, save(tensors))

    def _looks_since_best(self) -> int:
        return len(self.curve) - 1 - int(np.argmin([row[2] for row in self.curve]))

    def _resume(self) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in load(self.path.read_bytes()).items():
            part, name = key.split("/")
            parts[part][name] = value
        self.stage.network.load_state_dict(parts["network"], strict=False)
        for name, value in parts["average"].items():
            self.average[name].copy_(value)
        state = {int(part): values for part, values in parts.items() if part.isdigit()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})
        self.best, self.done = parts["best"], int(parts["loop"]["done"])
        self.seconds = float(parts["loop"].get("seconds", 0))
        self.curve = parts["loop"].get("curve", torch.empty(0)).tolist()


def _optimiser(stage: Stage) -> torch.optim.Optimizer:
    parameters = [p for p in stage.network.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": stage.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return stage.optimiser(groups, stage.learning_rate)


def _float_state(network: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}


def _copied(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in state.items()}
