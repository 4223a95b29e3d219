"""The `wam` command. Each subcommand imports its heavy libraries inside its function."""

from powersim.support.terminal import new_app, run_app
from wam.cli import compare, damp, evaluate, inspect, live, oscillations, pnn, predict, questions, run, train

app = new_app(
    "Train, validate and run a wide-area monitor of generator speeds. Start with: wam run",
    {
        "Train and validate a monitor": [run.run, train.train, evaluate.evaluate, predict.predict],
        "Compare methods": [compare.compare, questions.delay, questions.local],
        "Look into a recording": [inspect.inspect, oscillations.oscillations],
        "Watch live PMUs": [live.record, live.watch, live.demo],
        "Other jobs": [damp.damp],
    },
)
app.add_typer(pnn.app, name="pnn", rich_help_panel="Other jobs")


def main() -> None:
    run_app(app)
