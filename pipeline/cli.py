"""The two commands. Exit status: 0 done, 1 failed or partly failed, 2 bad arguments or settings."""

import sys

import typer

from pipeline.commands import demo, doctor, embed, evaluate, evaluate_gait, evaluate_site, migrate, run, train
from stages.errors import InputError, ReidError


def _application(**options: str | bool) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and with them passwords.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **options)  # type: ignore[arg-type]


run_app = _application()
run_app.command(no_args_is_help=True)(run.run)

reid_app = _application(help="The tools around run-pipeline.", no_args_is_help=True)
for command in (demo.demo, doctor.doctor, embed.embed, train.train, migrate.migrate):
    reid_app.command()(command)
for protocol in (evaluate_gait.casia_a, evaluate_gait.casia_b, evaluate_gait.tum_gaid, evaluate_site.site):
    evaluate.app.command()(protocol)
reid_app.add_typer(evaluate.app, name="evaluate")


def _main(app: typer.Typer) -> None:
    from pipeline.console import messages, show_logs

    show_logs()
    try:
        app()
    except (ReidError, OSError) as error:
        messages.print(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)


def run_pipeline() -> None:
    _main(run_app)


def reid() -> None:
    _main(reid_app)
