"""The two commands. Exit status: 0 done, 1 failed or partly failed, 2 bad arguments or settings."""

import logging
import os
import sys

import typer

from pipeline.commands import (
    calibrate,
    demo,
    doctor,
    embed,
    evaluate,
    evaluate_gait,
    evaluate_site,
    identities,
    init,
    migrate,
    people,
    report,
    run,
    serve,
    train,
)
from pipeline.commands.options import VersionOption
from stages.cores import usable_cores
from stages.errors import InputError, ReidError
from stages.quiet import silence_libraries


def _application(no_args_is_help: bool = False) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them passwords.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=no_args_is_help)


run_app = _application()
run_app.command(no_args_is_help=True)(run.run)

reid_app = _application(no_args_is_help=True)


@reid_app.callback()
def _options(version: VersionOption = False) -> None:
    """The tools around run-pipeline."""


for command in (
    *(
        demo.demo,
        init.init,
        doctor.doctor,
        serve.serve,
        report.report,
        people.search,
        people.enroll,
        people.erase,
    ),
    *(calibrate.calibrate, migrate.migrate, embed.embed, train.train),
):
    reid_app.command()(command)
for protocol in (evaluate_gait.casia_a, evaluate_gait.casia_b, evaluate_gait.tum_gaid, evaluate_site.site):
    evaluate.app.command()(protocol)
for name, group in (("identities", identities.app), ("accounts", serve.accounts), ("evaluate", evaluate.app)):
    reid_app.add_typer(group, name=name)


def _main(app: typer.Typer) -> None:
    from pipeline.terminal import show_logs

    silence_libraries()
    if usable_cores() < (os.cpu_count() or 1):
        # PyTorch and BLAS would start a thread for each of the host's cores.
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
    show_logs()
    try:
        app()
    except (ReidError, OSError) as error:
        logging.getLogger(__name__).error("Error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)


def run_pipeline() -> None:
    _main(run_app)


def reid() -> None:
    _main(reid_app)
