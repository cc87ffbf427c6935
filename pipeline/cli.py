"""The two commands. Exit status: 0 done, 1 failed or partly failed, 2 bad arguments or settings."""

import logging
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
    migrate,
    people,
    run,
    serve,
    train,
)
from stages.errors import InputError, ReidError
from stages.quiet import silence_libraries


def _application(**options: str | bool) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them passwords.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **options)  # type: ignore[arg-type]


run_app = _application()
run_app.command(no_args_is_help=True)(run.run)

reid_app = _application(help="The tools around run-pipeline.", no_args_is_help=True)
for command in (
    *(demo.demo, doctor.doctor, serve.serve, people.search, people.enroll, people.erase),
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
