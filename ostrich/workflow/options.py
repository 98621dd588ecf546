"""Snakemake's own options. Most are set only after the Snakefile has been parsed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ostrich.errors import SettingsError
from ostrich.workflow.freshness import STAGES

_CLUSTER_THREADS = 4  # unless the profile sets them


@dataclass
class Options:
    workflow: Any
    reports: bool = False  # whether Snakemake has begun its report

    def anchor_paths(self) -> None:
        """Snakemake would start relative paths from its working folder, which is hidden.

        The report's path is in no setting that a Snakefile sees, so it is caught on its way.
        """
        start, deployment = Path(self.workflow.workdir_init), self.workflow.deployment_settings
        if deployment.conda_prefix:
            deployment.conda_prefix = str(start / deployment.conda_prefix)
        create_report = self.workflow.create_report

        def anchored(*, report_settings: Any, **others: Any) -> None:
            self.reports = True
            for name in ("path", "stylesheet_path"):
                if path := getattr(report_settings, name, None):
                    setattr(report_settings, name, start / path)
            create_report(report_settings=report_settings, **others)

        self.workflow.create_report = anchored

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
