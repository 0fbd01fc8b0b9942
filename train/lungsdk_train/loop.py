"""The one training loop: seeded, averaged, and resumable after a kill."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm import tqdm

from lungsdk.bundle import sha256
from lungsdk.errors import DataError
from lungsdk.outputs import write_whole

CHECKPOINT_SECONDS = 60
WARM_UP_SHARE = 0.03
AVERAGED_SHARE = 0.05


@dataclass(frozen=True)
class Stage:
    """One network's training. `batch` draws (input, *targets); `loss` takes (output, *targets, progress)."""

    name: str
    network: nn.Module
    batch: Callable[[np.random.Generator], Sequence[np.ndarray]]
    loss: Callable[..., Tensor]
    steps: int
    learning_rate: float
    weight_decay: float = 0.05


class Trainer:
    """Fits a recipe's stages, with checkpoints in the run's folder. Only the command that began a run may resume it."""

    def __init__(self, folder: Path, training: dict[str, Any], data: Path) -> None:
        self.checkpoints = folder / "checkpoints"
        self.seed = training["seed"]
        self._record = self.checkpoints / "command.json"
        self._command = {**training, "manifest": sha256((data / "manifest.csv").read_bytes())}
        if self._record.exists():
            if json.loads(self._record.read_bytes()) != self._command:
                raise DataError(f"{folder} holds a run with other data or options. Choose another --out.")
        elif folder.exists() and any(folder.iterdir()):
            raise DataError(f"{folder} is not empty, and holds no run to resume. Choose another --out.")

    def fit(self, stage: Stage) -> None:
        if not self._record.exists():
            write_whole(self._record, json.dumps(self._command).encode())
        fit(stage, self.checkpoints, self.seed)


def fit(stage: Stage, checkpoints: Path, seed: int) -> None:
    """Train `stage.network` in place, and leave it on the CPU holding the running average of its weights."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = stage.network.to(device).train()
    average = {name: value.clone() for name, value in _float_state(network).items()}
    update_average = get_ema_multi_avg_fn(max(0.0, 1 - 1 / (AVERAGED_SHARE * stage.steps)))
    optimiser = _optimiser(stage)
    checkpoint = checkpoints / f"{stage.name}.safetensors"
    done = _resume(checkpoint, network, average, optimiser) if checkpoint.exists() else 0

    saved_at, recent_loss = time.monotonic(), 0.0
    bar = tqdm(range(done, stage.steps), stage.name, stage.steps, initial=done, mininterval=5)
    for step in bar:
        progress = step / stage.steps
        for group in optimiser.param_groups:
            warm_up = min(1, (step + 1) / (WARM_UP_SHARE * stage.steps))
            group["lr"] = stage.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2
        # Seeding by step makes a resumed run draw the same batches as an unbroken one.
        rng = np.random.default_rng([seed, step])
        batch = stage.batch(rng)
        torch.manual_seed(rng.integers(2**62))
        inputs, *targets = (torch.from_numpy(array).to(device) for array in batch)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            outputs = network(inputs)
        loss = stage.loss(outputs.float(), *targets, progress)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        update_average(list(average.values()), list(_float_state(network).values()), None)

        recent_loss += (loss.item() - recent_loss) / min(step - done + 1, 200)
        bar.set_postfix(loss=f"{recent_loss:.3f}", refresh=False)
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == stage.steps:
            _save(checkpoint, step + 1, network, average, optimiser)
            saved_at = time.monotonic()
    network.load_state_dict(average, strict=False)
    network.cpu().eval()


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _optimiser(stage: Stage) -> torch.optim.AdamW:
    parameters = list(stage.network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": stage.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, stage.learning_rate)


def _float_state(network: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}


def _save(path: Path, done: int, network: nn.Module, average: dict[str, Tensor], optimiser: torch.optim.AdamW) -> None:
    parts = {"network": network.state_dict(), "average": average, **optimiser.state_dict()["state"]}
    tensors = {f"{part}/{name}": value.contiguous() for part, state in parts.items() for name, value in state.items()}
    write_whole(path, save({**tensors, "loop/done": torch.tensor(done)}))


def _resume(path: Path, network: nn.Module, average: dict[str, Tensor], optimiser: torch.optim.AdamW) -> int:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in load(path.read_bytes()).items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = value
    network.load_state_dict(parts["network"])
    for name, value in parts["average"].items():
        average[name].copy_(value)
    state = {int(part): values for part, values in parts.items() if part.isdigit()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(parts["loop"]["done"])
