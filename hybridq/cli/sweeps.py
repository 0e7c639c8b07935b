"""The runs of ``-m``: in turn, or side by side through a Hydra launcher."""

import contextlib
import io
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import TextIO

from hydra import compose, initialize_config_dir
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from hybridq.cli.job import Job
from hybridq.cli.main import EXPECTED_ERRORS, announce, import_lightning, import_modules, report
from hybridq.cli.overrides import Override
from hybridq.cli.settings import CONFIGS

# A run makes its own folders, so Hydra is to make none, and to write no logs or settings.
_NO_FILES = (
    "hydra.sweep.dir=.",
    "hydra.sweep.subdir=.",
    "hydra.output_subdir=null",
    "hydra/hydra_logging=none",
    "hydra/job_logging=none",
)


def is_for_launcher(override: Override) -> bool:
    return override.key == "hydra/launcher" or override.key.startswith("hydra.launcher.")


def run_in_turn(jobs: Sequence[Job]) -> int:
    # The processes that the first run starts go through the whole sweep together.
    keys = ("accelerator", "devices", "num_nodes")
    layouts = {str([job.settings["trainer"].get(key) for key in keys]) for job in jobs}
    if len(layouts) > 1 and any(map(_is_distributed, jobs)):
        raise ValueError(
            "runs on several devices share their processes, so a sweep cannot vary "
            "trainer.accelerator, trainer.devices or trainer.num_nodes; make one sweep for each"
        )
    from hybridq.cli.run import run_job  # loads torch and Lightning

    status = 0
    for number, job in enumerate(jobs, 1):
        announce(f"Run {number} of {len(jobs)}: {job.command}")
        status = max(status, run_job(job))
        if status > 128:  # a signal ends the sweep; one run that diverges does not
            break
    return status


def launch(jobs: Sequence[Job], overrides: Sequence[Override], modules: Sequence[str]) -> int:
    """Hydra's settings for a run hold only its number, which picks one of the planned jobs."""
    if any(map(_is_distributed, jobs)):
        raise ValueError(
            "a launcher gives each run one process; use trainer.devices=1 and "
            "trainer.num_nodes=1, or sweep without hydra/launcher"
        )
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            config = compose(None, [*map(str, overrides), *_NO_FILES], return_hydra_config=True)
            context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks())
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).partition("Config search path")[0].partition("To append")[0]
        raise ValueError(
            f"{' '.join(cause.split())}; for runs side by side, use "
            "hydra/launcher=joblib hydra.launcher.n_jobs=N"
        ) from error
    if "n_jobs" in (settings := config.hydra.launcher):
        from joblib import effective_n_jobs

        # joblib shares the cores between its workers, the idle ones included.
        settings.n_jobs = min(effective_n_jobs(settings.n_jobs), len(jobs))
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=partial(_run_numbered, jobs, modules), config=config
    )
    # As an exception, so that the launcher ends its workers.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        results = launcher.launch([[f"+number={n + 1}"] for n in range(len(jobs))], 0)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a run's process was killed; if memory ran out, lower hydra.launcher.n_jobs"
        ) from error
    finally:
        signal.signal(signal.SIGTERM, previous)
    return max(result.return_value for result in results)


def _is_distributed(job: Job) -> bool:
    trainer = job.settings["trainer"]
    devices = trainer.get("devices", 1)
    count = len(devices) if isinstance(devices, list) else devices
    return count != 1 or trainer.get("num_nodes", 1) != 1


def _run_numbered(jobs: Sequence[Job], modules: Sequence[str], config: DictConfig) -> int:
    job, tag = jobs[config.number - 1], f"[{config.number}] "
    with (
        contextlib.redirect_stdout(_Tagged(sys.stdout, tag)),
        contextlib.redirect_stderr(_Tagged(sys.stderr, tag)),
    ):
        print(f"Run {config.number} of {len(jobs)}: {job.command}")
        try:
            import_lightning()
            from hybridq.cli.run import run_job

            import_modules([*modules, *job.modules])
            status = run_job(job, finish_epoch=False)  # on Ctrl-C, the launcher waits for nobody
        except EXPECTED_ERRORS as error:
            report(error)
            return 1
    if status > 128:
        raise KeyboardInterrupt
    return status


class _Tagged(io.StringIO):
    """Passes on whole lines, each marked with its run, so that those of several runs never mix."""

    def __init__(self, stream: TextIO, tag: str) -> None:
        super().__init__()
        self.stream, self.tag, self.rest = stream, tag, ""

    def write(self, text: str) -> int:
        *lines, self.rest = (self.rest + text).split("\n")
        self.stream.write("".join(f"{self.tag}{line}\n" for line in lines if line))
        self.stream.flush()
        return len(text)
