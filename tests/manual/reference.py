"""Makes the text of docs/reference.md from the commands' help and the public names' docstrings."""

import inspect
import re

import click

import surefit
from surefit import linear_model
from surefit.cli.commands import surefit as group

REGENERATE = "python tests/manual/regenerate.py"
WIDTH = 110

OPENING = f"""# Reference

This page is made from the code by `{REGENERATE}`. [Fitting](fitting.md) explains the options.

## Shell completion

Tab completes commands, flags, file names, and the values of flags such as `--model`. `surefit` must be on `PATH`
when the line runs.

| Shell | Add to | The line |
|---|---|---|
| bash 4.4 or later | `~/.bashrc` | `eval "$(_SUREFIT_COMPLETE=bash_source surefit)"` |
| zsh | `~/.zshrc`, after `compinit` | `eval "$(_SUREFIT_COMPLETE=zsh_source surefit)"` |
| fish | `~/.config/fish/completions/surefit.fish` | `_SUREFIT_COMPLETE=fish_source surefit \\| source` |
"""


def helps():
    """Each command line's --help, at a width that no terminal changes."""
    top = click.Context(group, info_name="surefit", terminal_width=WIDTH, **group.context_settings)
    contexts = [top, *(click.Context(command, top, name) for name, command in group.commands.items())]
    return {context.command_path: context.get_help() for context in contexts}


def page():
    sections = [OPENING.rstrip(), "## Commands"]
    sections += [f"### {name}\n\n```\n{text}\n```" for name, text in helps().items()]
    public = {name: getattr(surefit, name) for name in surefit.__all__}
    raised = {name: each for name, each in public.items() if inspect.isclass(each) and issubclass(each, Exception)}
    sections.append("## Python")
    for name in sorted(public.keys() - raised.keys(), key=lambda name: (name[0].isupper(), name != "Model", name)):
        sections += _entries(name, public[name])
    switched = ", ".join(f"`{name}`" for name in linear_model.__all__)
    sections.append(f"### surefit.linear_model\n\n[scikit-learn's classes](switching.md): {switched}.")
    sections += ["## Errors and warnings", _errors(raised)]
    return "\n\n".join(sections) + "\n"


def _entries(name, thing):
    if thing not in (surefit.Model, surefit.Comparison):
        return [_entry(f"### surefit.{name}", _signature(name, thing), _described(thing))]
    # These come from fit, load or compare, so their constructors are not for users.
    entries = [_entry(f"### surefit.{name}", _described(thing))]
    members = {member: value for owner in reversed(thing.__mro__) for member, value in vars(owner).items()}
    for member, value in members.items():
        if not member.startswith("_"):
            call = _signature(member, getattr(thing, member)) if not isinstance(value, property) else ""
            entries.append(_entry(f"#### {name}.{member}", call, _described(value)))
    return entries


def _entry(*parts):
    return "\n\n".join(filter(None, parts))


def _signature(name, function):
    """Without annotations, whose spelling changes with the version of Python."""
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    lines = [f"{name}("]
    for word in re.findall(r"\S+ ?", str(plain)[1:]):
        if len(lines[-1] + word) > WIDTH:
            lines.append(" " * (len(name) + 1))
        lines[-1] += word
    return "```\n" + "\n".join(map(str.rstrip, lines)) + "\n```"


def _described(thing):
    """The docstring. NumPy-style sections are not Markdown, so they keep their layout in a block."""
    text = "\n".join(map(str.rstrip, inspect.cleandoc(thing.__doc__ or "").splitlines())).strip()
    prose, *sections = re.split(r"\n+(?=\w+\n-{3,}\n)", text, maxsplit=1)
    return _entry(prose, *(f"```\n{each}\n```" for each in sections))


def _errors(raised):
    ordered = sorted(raised.items(), key=lambda item: (issubclass(item[1], Warning), len(item[1].__mro__), item[0]))
    rows = [f"| `{name}` | `{each.__base__.__name__}` | {' '.join(each.__doc__.split())} |" for name, each in ordered]
    return "\n".join(["| Class | Base | Meaning |", "|---|---|---|", *rows])
