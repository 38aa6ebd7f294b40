"""Runs one module on the host. Stdin has a JSON object with its `module` name and `arguments`.

It lies beside the user's copy of Ansible's `module_utils`, and must run on Python 3.6.
The values of `no_log` parameters are reported on stderr, for the controller to mask.
"""

import gc
import json
import os
import runpy
import sys
import traceback
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
SECRETS_MARK = "gatewright-secrets:"


def hide(value: Any, secrets: list) -> Any:
    if isinstance(value, dict):
        return {key: hide(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in sorted(secrets, key=len, reverse=True):
            value = value.replace(secret, "********")
    return value


def secrets_of(*modules: Any) -> list:
    return [str(it) for module in modules for it in getattr(module, "no_log_values", ()) if it]


def report_secrets(module: Any) -> None:
    secrets = secrets_of(module)
    if secrets:
        os.write(2, ("\n" + SECRETS_MARK + json.dumps(secrets) + "\n").encode())


def watch_modules(module_class: Any, seen: list) -> None:
    """Report each module's secrets once it has read its arguments, and hide them in warnings."""
    initialise, warn = module_class.__init__, module_class.warn

    def initialise_and_report(module: Any, *args: Any, **kwargs: Any) -> None:
        seen.append(module)
        try:
            initialise(module, *args, **kwargs)
        finally:
            report_secrets(module)

    def warn_discreetly(module: Any, *args: Any, **kwargs: Any) -> None:
        secrets = secrets_of(module)
        warn(module, *hide(list(args), secrets), **hide(kwargs, secrets))

    module_class.__init__, module_class.warn = initialise_and_report, warn_discreetly


def run(request: dict, seen: list) -> None:
    # These imports make no garbage, and searching them for some costs a fifth of a short task.
    gc.disable()
    from ansible.module_utils import basic

    if hasattr(gc, "freeze"):
        gc.freeze()
    gc.enable()

    basic._ANSIBLE_ARGS = json.dumps({"ANSIBLE_MODULE_ARGS": request["arguments"]}).encode()
    basic._ANSIBLE_PROFILE = "legacy"
    watch_modules(basic.AnsibleModule, seen)
    # A module that restarts itself in another Python reads these two.
    given = {"_module_fqn": request["module"], "_modlib_path": FOLDER}
    runpy.run_module(request["module"], given, run_name="__main__", alter_sys=True)


def main() -> None:
    seen: list = []
    try:
        run(json.loads(sys.stdin.buffer.read().decode()), seen)
    except Exception as error:
        secrets = secrets_of(*seen)
        print(hide(traceback.format_exc(), secrets), end="", file=sys.stderr)
        message = hide(f"the module crashed: {type(error).__name__}: {error}", secrets)
        print("\n" + json.dumps({"failed": True, "msg": message, "_ansible_crashed": True}))
        sys.exit(1)
    finally:
        # A module may have marked more values since it started.
        for module in seen:
            report_secrets(module)


if __name__ == "__main__":
    main()
