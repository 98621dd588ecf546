"""Snakemake's own options. Most are set only after the Snakefile has been parsed."""

from dataclasses import dataclass
from typing import Any

from ostrich.errors import SettingsError
from ostrich.workflow.freshness import STAGES

_CLUSTER_THREADS = 4  # unless the profile sets them


@dataclass(frozen=True)
class Options:
    workflow: Any

    # These three can be read while the Snakefile is parsed.

    @property
    def is_job(self) -> bool:
        """Whether this Snakemake only runs one job for another, as on a cluster's node."""
        return not self.workflow.is_main_process

    @property
    def dry_run(self) -> bool:
        return self.workflow.output_settings.dryrun

    @property
    def conda(self) -> bool:
        methods = self.workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    # The others cannot.

    @property
    def executes(self) -> bool:
        """False also for --dag, --report, --summary and their like."""
        if self.workflow.touch:
            raise SettingsError(
                "--touch cannot mark slides as done. Leave it out: no finished slide is redone."
            )
        return self.workflow.executor_plugin is not None and not self.dry_run

    @property
    def cluster(self) -> bool:
        workflow = self.workflow
        if self.is_job or self.dry_run:
            return self.is_job or workflow.resource_settings.nodes is not None
        return workflow.executor_plugin is not None and workflow.non_local_exec

    @property
    def threads(self) -> int:
        return _CLUSTER_THREADS if self.cluster else self.workflow.resource_settings.cores or 1

    @property
    def retries(self) -> int:
        return getattr(self.workflow.execution_settings, "retries", 0)

    @property
    def keep_going(self) -> bool:
        return self.workflow.execution_settings.keep_going

    @property
    def forced(self) -> list[str]:
        """The rules that are to be redone."""
        settings = self.workflow.dag_settings
        return [r for r in (*STAGES, "cohort") if settings.forceall or r in settings.forcerun]

    @property
    def asks_for_gpu(self) -> bool:
        stated = self.workflow.resource_settings.overwrite_resources.get("segment", {})
        return any(name in stated.keys() for name in ("gpu", "gres"))  # noqa: SIM118
