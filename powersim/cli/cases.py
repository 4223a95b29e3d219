"""The cases command."""

from typing import get_args

from powersim.support.terminal import JsonOption, print_json, print_table


def cases(as_json: JsonOption = False) -> None:
    """List the built-in cases, studies, and dynamic models with their parameters."""
    import tomllib

    from powersim.cases.kundur import DESCRIPTIONS
    from powersim.datasets.built_in import built_in_studies
    from powersim.models import MODELS
    from powersim.models.registry import Slot

    studies = {
        name: tomllib.loads(path.read_text("utf-8"))["description"]
        for name, path in built_in_studies().items()
    }
    slots = [slot for slot in get_args(Slot) if any(model.slot == slot for model in MODELS.values())]
    models = {slot: sorted(name for name, model in MODELS.items() if model.slot == slot) for slot in slots}
    parameters = {name: MODELS[name].parameters for names in models.values() for name in names}
    if as_json:
        print_json({"cases": DESCRIPTIONS, "studies": studies, "models": models, "parameters": parameters})
        return
    print_table("Cases", ("name", "description"), DESCRIPTIONS.items())
    print_table("Studies", ("name", "description"), studies.items())
    rows = ((name, MODELS[name].slot, " ".join(names)) for name, names in parameters.items())
    print_table("Dynamic models", ("name", "kind", "parameters, in dyr order"), rows)
