"""Run as a folder, it leaves the names `runtime` and `app` to the script's own modules."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

if __name__ == "__main__":
    package = module_from_spec(ModuleSpec("tasksink_record", None, is_package=True))
    package.__path__ = [__file__[: -len("/__main__.py")]]
    sys.modules[package.__name__] = package
    if not __package__:
        del sys.path[0]
    sys.exit(import_module("tasksink_record.command").main(sys.argv[1:]))
