"""The command line's wiring to the public interface."""

import inspect

import pytest

import lfan
from lfan.cli.commands import app
from lfan.cli.options import passed_on

COMMANDS = [each.callback for each in app.registered_commands]


@pytest.mark.parametrize("command", [it for it in COMMANDS if "passed_on" in it.__code__.co_names])
def test_each_option_is_an_argument_of_the_function(command):
    given = {name: [name] for name in inspect.signature(command).parameters}
    bound = inspect.signature(getattr(lfan, command.__name__)).bind(**passed_on(given))
    assert bound.arguments.get("overrides") == (["overrides", "settings"] if "settings" in given else None)
