"""The training engine for Ray Train's workers: DeepSpeed's ZeRO, fed by Ray Data.

Its checkpoint is that of the plain engine, so a run can go on with any number of workers.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
from deepspeed import utils
from torch import Tensor, nn
from torch.nn import functional as F

from rstray.distributed.train import deepspeed_private, shards
from rstray.distributed.train.objective import Objective
from rstray.distributed.train.reporting import Reporter
from rstray.models.network import Network
from rstray.training.engine import Engine
from rstray.training.recipes import Optimisation
from rstray.training.sampler import Placed, Sampler

_MOMENTS = ("exp_avg", "exp_avg_sq")


class ZeroEngine(Engine):
    def __init__(
        self, network: Network, settings: Optimisation, stage: int, reporter: Reporter
    ) -> None:
        super().__init__(network, settings)
        self._reporter = reporter
        self.rank, self.workers = dist.get_rank(), dist.get_world_size()
        self._objective = Objective(network, self.on_any_worker if stage == 3 else None)
        self._stage, self._turns = stage, -(-settings.micro_batches // self.workers)
        self._device = next(network.parameters()).device
        self._order = [p for group in self.optimiser.param_groups for p in group["params"]]
        self._groups = self.optimiser.state_dict()["param_groups"]

    def start(self, state: dict[str, Any] | None) -> None:
        if state:
            self.load_weights(state["weights"])
        deepspeed_private.do_without_compiler()
        # The weights stay in float32, and the encoder casts to bf16 by itself.
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": self.settings.clip,
            "zero_optimization": {
                "stage": self._stage,
                "reduce_scatter": self._device.type != "cpu",  # there it only adds copies
                "reduce_bucket_size": min(50_000_000, sum(p.numel() for p in self._order)),
                # These two assume that each step repeats the last one's calls.
                "stage3_prefetch_bucket_size": 0,
                "stage3_max_reuse_distance": 0,
                "stage3_param_persistence_threshold": 2000,  # only biases and norms stay whole
            },
            "zero_allow_untested_optimizer": True,
        }
        self._engine = deepspeed.initialize(
            model=self._objective, optimizer=self.optimiser, config=config
        )[0]
        self._steps = 0
        if state:
            self._load_moments(state["optimiser"]["state"], state["progress"]["step"])

    def _load_moments(self, stored: dict[int, dict[str, Tensor]], steps: int) -> None:
        self.set_rates(0)
        self.step([], 1)  # changes nothing, but Adam makes its state only at its first step
        self._link_moments()
        for index, moments in stored.items():
            for name in _MOMENTS:
                self._set_moment(self._order[index], name, moments[name].to(self._device))
        self._steps = steps
        for partition in self.optimiser.state.values():
            partition["step"].fill_(steps)

    def _set_moment(self, weight: nn.Parameter, name: str, value: Tensor) -> None:
        if self._stage < 3:
            utils.safe_set_full_optimizer_state(weight, value, name)
        else:  # there, that call fails on a size that the number of workers does not divide
            padded = F.pad(value.flatten(), (0, -value.numel() % self.workers))
            utils.safe_set_local_optimizer_state(
                weight, padded.chunk(self.workers)[self.rank], name
            )

    def _link_moments(self) -> None:
        if self._stage < 3:
            deepspeed_private.link_moments(self._engine)

    def state(self) -> dict[str, Any]:
        """Every worker takes part in gathering it, a tensor at a time. Only the first keeps it."""

        def kept(tensor: Tensor) -> Tensor | None:
            return None if self.rank else tensor.cpu()

        self._link_moments()
        weights = {n: kept(utils.safe_get_full_fp32_param(p)) for n, p in self.weights.items()}
        moments = {
            index: {"step": torch.tensor(float(self._steps))}
            | {name: kept(utils.safe_get_full_optimizer_state(weight, name)) for name in _MOMENTS}
            for index, weight in enumerate(self._order)
        }
        return {"weights": weights, "optimiser": {"state": moments, "param_groups": self._groups}}

    def step(self, losses: Sequence[Callable[[], Tensor]], size: int) -> tuple[float, float]:
        total = torch.zeros((), device=self._device)
        with self._engine.coalesce_grad_reduction():  # one exchange a step, not one an example
            # A worker that is short of examples still takes its turns, or the others would wait.
            for compute in [*losses, *[None] * (self._turns - len(losses))]:
                zero = torch.zeros((), device=self._device, requires_grad=True)
                loss = self._engine(zero, compute) / size
                self._engine.backward(loss * self.workers)  # DeepSpeed takes the mean
                total += loss.detach()
            # ZeRO pairs up the workers' gradients by their order, and is silently wrong if a worker
            # lacks one. At stage 3, the objective has seen to that.
            if self._stage < 3:
                self.fill_gradients()
        self._engine.step()
        self._steps += 1
        dist.all_reduce(total)
        return total.item(), float(self._engine.get_global_grad_norm())

    def examples(self, sampler: Sampler, first: int) -> Iterable[Placed]:
        return shards.own_examples()

    def sync(self, saved: bool) -> None:
        if self.on_any_worker(self._reporter.is_due(saved)):
            self._reporter.report()

    def on_any_worker(self, condition: bool) -> bool:
        count = torch.tensor(float(condition), device=self._device)
        dist.all_reduce(count)
        return bool(count)

    def gathered(self) -> AbstractContextManager[Any]:
        if self._stage < 3:
            return super().gathered()
        gathered: AbstractContextManager[Any] = deepspeed.zero.unwrap_model_for_generation(
            self._engine
        )
        return gathered
