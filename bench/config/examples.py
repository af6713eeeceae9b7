"""The example configs, which `init` copies."""

import re
from pathlib import Path

import bench
from bench.errors import UserError, suggest

DATA_FILE = re.compile(r"\.\./datasets/([\w.-]+)")


def _root() -> Path:
    """A wheel carries the examples inside the package; in a clone they lie beside it."""
    package = Path(bench.__file__).parent
    return package / "examples" if (package / "examples").is_dir() else package.parent


def example_names() -> list[str]:
    return sorted(path.stem for path in (_root() / "configs").glob("*.yaml"))


def write_example(name: str, folder: Path) -> list[Path]:
    """Write the config, and any data files that it names, without overwriting anything."""
    name = name.removesuffix(".yaml")
    if name not in example_names():
        raise UserError(f"there is no example '{name}'. {suggest(name, example_names())}")
    text = (_root() / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
    files = {folder / f"{name}.yaml": DATA_FILE.sub(r"\1", text).replace("configs/", "").encode()}
    files |= {folder / file: (_root() / "datasets" / file).read_bytes() for file in DATA_FILE.findall(text)}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise UserError(f"{path} already exists, and is left as it is. Move it, or use another folder.")
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)
