"""The study files that come with the package."""

from pathlib import Path


def built_in_studies() -> dict[str, Path]:
    """A wheel carries them inside the package, and a checkout has them in scenarios/."""
    package = Path(__file__).parents[1]
    folder = package / "studies" if (package / "studies").is_dir() else package.parent / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("kundur-*.toml"))}
