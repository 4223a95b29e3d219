"""The `wam` command. Each subcommand imports its heavy libraries inside its function."""

from powersim.support.terminal import new_app, run_app
from wam.cli import compare, inspect

app = new_app("Train, validate and run a wide-area monitor of generator speeds.")
app.command()(compare.compare)
app.command()(inspect.inspect)


def main() -> None:
    run_app(app)
