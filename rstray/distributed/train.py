"""Taking a training run to its end: in this process, or on Ray Train's workers."""

from rstray.training.loop import Run, Scores, train_here
from rstray.training.settings import Hardware


def train(run: Run, hardware: Hardware) -> Scores:
    """Train, resume or skip a run, and return its best dev scores."""
    if not run.folder.finished:
        if hardware.workers:
            from rstray.distributed.trainer import train_on_ray  # Ray is slow to import

            train_on_ray(run, hardware)
        else:
            train_here(run, hardware)
        run.folder.finish()
    return run.folder.best_scores()
