"""The `powersim` command. Each subcommand imports what it needs, so that --help answers at once."""

from powersim.cli import datasets, grids, simulate
from powersim.support.terminal import new_app, run_app

app = new_app("Simulate power systems and make disturbance datasets.")
for command in (grids.cases, grids.flow, grids.modes, simulate.simulate):
    app.command()(command)
for command in (datasets.generate, datasets.info, datasets.plot, datasets.export):
    app.command()(command)


def main() -> None:
    run_app(app)
