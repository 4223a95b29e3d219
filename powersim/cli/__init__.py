"""The `powersim` command. Each subcommand imports what it needs, so that --help answers at once."""

from powersim.cli import cases, datasets, flow, modes, screen, serve, simulate
from powersim.support.terminal import new_app, run_app

app = new_app(
    "Simulate power systems and make disturbance datasets.",
    {
        "Study a grid": [cases.cases, flow.flow, modes.modes, simulate.simulate, screen.screen],
        "Make a dataset": [datasets.generate, datasets.info, datasets.plot, datasets.export],
        "Stream a grid": [serve.serve],
    },
)


def main() -> None:
    run_app(app)
