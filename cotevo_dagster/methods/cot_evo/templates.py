"""The prompts, which are the template files beside this module."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...hashing import digest

_LOADER = PackageLoader(__package__, "prompts")
_TEMPLATES = Environment(
    loader=_LOADER, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
)


def render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values).strip()


@cache
def prompts_version() -> str:
    return digest([_LOADER.get_source(_TEMPLATES, name)[0] for name in _LOADER.list_templates()])
