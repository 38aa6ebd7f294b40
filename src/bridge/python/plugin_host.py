"""Runs the user's filters, tests and lookups in Ansible's own Python, for one run of gatewright.

Both sides send lines of JSON. A `call` is answered with a `value` or an `error`. While a plug-in
runs, we may `ask` for a variable, and rendering that may call us again before it is answered.
`src/bridge/wire.rs` describes how values are written. The argument is the folder with `ansible`.
"""

import sys

sys.path = [folder for folder in sys.path if folder] + sys.argv[1:]

import base64
import datetime
import functools
import json
import math
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# Plug-ins print and read, so the protocol gets copies of the two streams.
REQUESTS, REPLIES = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)

import ansible.template
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultSecret
from ansible.plugins import loader as plugins
from ansible.utils.display import Display
from jinja2 import Undefined, UndefinedError

# From 2.19, only text that is marked as trusted is rendered. Before, all but wrapped text was.
MARKS_TRUST = hasattr(ansible.template, "trust_as_template")
if MARKS_TRUST:
    as_template, as_data = ansible.template.trust_as_template, str
else:
    from ansible.utils.unsafe_proxy import wrap_var

    as_template, as_data = str, wrap_var

OMIT = "__omit_place_holder__gatewright"
FILES = DataLoader()


def decode(value: Any) -> Any:
    if isinstance(value, str):
        return as_data(value)
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "map":
        return {decode(key): decode(item) for key, item in content}
    if kind == "date":
        moment = datetime.datetime.fromisoformat(content)
        return moment if "T" in content else moment.date()
    if kind == "omit":
        return OMIT
    readers: dict = {"authored": as_template, "bytes": base64.b64decode, "int": int, "float": float}
    return readers[kind](content)


def encode(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return encode_text(value)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else {"int": str(value)}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, Mapping):
        return {"map": [[encode(key), encode(value[key])] for key in value]}
    if isinstance(value, Iterable):
        return [encode(item) for item in value]
    return str(value)


def encode_text(text: str) -> Any:
    if text == OMIT:
        return {"omit": True}
    try:
        return str.encode(text).decode()
    except UnicodeEncodeError:
        return encode(str.encode(text, errors="surrogateescape"))


def send(message: dict) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    print(json.dumps(message), file=REPLIES, flush=True)


def serve_calls() -> dict:
    """Answer calls, until the answer to our own question comes."""
    for line in REQUESTS:
        message = json.loads(line)
        if "call" not in message:
            return message
        try:
            send({"value": encode(CALLS[message["call"]](message))})
        except Exception as error:
            is_undefined = isinstance(error, (AnsibleUndefinedVariable, UndefinedError))
            send({"error": describe(error), "undefined": is_undefined})
    sys.exit()


def describe(error: BaseException) -> str:
    # 2.19 wraps a plug-in's exception in one that only names the plug-in.
    if type(error).__name__.startswith("AnsibleTemplatePlugin") and error.__cause__:
        return describe(error.__cause__)
    text = str(error) if isinstance(error, AnsibleError) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()


def ask(what: str, host: "str | None" = None, name: "str | None" = None) -> Any:
    send({"ask": what, "host": host, "name": name})
    answer = serve_calls()
    if "error" in answer:
        raise (AnsibleUndefinedVariable if answer["undefined"] else AnsibleError)(answer["error"])
    return decode(answer["value"])


@functools.cache
def stand_in(name: str) -> str:
    return as_template(f"{{{{ gatewright_ask('variable', none, {name!r}) }}}}")


class Variables(dict):
    """The task's variables, each rendered by gatewright when it is read.

    What the dict itself holds are templates that ask for the value. So a copy, which is what
    Ansible's templar needs, renders no variable that is not used.
    """

    def __init__(self) -> None:
        super().__init__((name, stand_in(name)) for name in ask("names"))
        self.update(gatewright_ask=ask, hostvars=Hosts(), omit=OMIT)

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return (
            ask("variable", None, name)
            if isinstance(value, str) and value == stand_in(name)
            else value
        )

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __deepcopy__(self, _: dict) -> dict:
        return self.copy()


class Hosts(Mapping):
    """`hostvars`, or with a host's name, that host's variables."""

    # Keeps a templar before 2.19 from rendering every variable of every host.
    __UNSAFE__ = True

    def __init__(self, host: "str | None" = None) -> None:
        self.host = host

    @functools.cached_property
    def names(self) -> dict:
        return dict.fromkeys(ask("names", self.host) if self.host else ask("hosts"))

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        return ask("variable", self.host, name) if self.host else Hosts(name)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def loader_of(kind: str) -> Any:
    return getattr(plugins, f"{kind}_loader")


def start(call: dict) -> None:
    # A wrapped line could split a secret, which would then escape its mask.
    Display().columns = sys.maxsize
    FILES.set_basedir(call["folder"])
    passwords = [(label, VaultSecret(base64.b64decode(text))) for label, text in call["vault"]]
    FILES.set_vault_secrets(passwords)
    plugins.init_plugin_loader(call["collections"])


def add_folder(call: dict) -> None:
    loader_of(call["kind"]).add_directory(call["folder"])
    find.cache_clear()


def own_names(call: dict) -> list:
    """The filters or tests of the user's own folders, which replace built-in ones."""
    core = os.path.dirname(ansible.__file__) + os.sep
    found = loader_of(call["kind"]).all()
    return [it._load_name for it in found if not it._original_path.startswith(core)]


@functools.cache
def find(kind: str, name: str) -> Any:
    if kind == "lookup":
        return plugins.lookup_loader.find_plugin(name)
    return loader_of(kind).get(name)


def exists(call: dict) -> bool:
    try:
        return find(call["kind"], call["name"]) is not None
    except KeyError:
        return False


def new_templar(variables: dict) -> Any:
    return ansible.template.Templar(loader=FILES, variables=variables)


@functools.cache
def shared_templar() -> Any:
    return new_templar({})


def apply(call: dict) -> Any:
    """Run a filter or a test inside an expression, as many need Jinja's environment."""
    kind, name = call["kind"], call["name"]
    passed = getattr(find(kind, name).j2_function, "jinja_pass_arg", None)
    takes_context = getattr(passed, "name", "") == "context"
    variables = Variables().copy() if takes_context else {}
    variables.update(gatewright_args=decode(call["args"]), gatewright_named=decode(call["named"]))
    operator = "|" if kind == "filter" else "is"
    expression = f"gatewright_args[0] {operator} {name}(*gatewright_args[1:], **gatewright_named)"
    # A context filter may ask for a variable whose template calls a filter in its turn.
    templar = new_templar(variables) if takes_context else shared_templar()
    templar.available_variables = variables
    if MARKS_TRUST:
        return templar.evaluate_expression(as_template(expression))
    # Before 2.19, a template's result would pass through text and lose its types.
    results: list = []
    variables["gatewright_keep"] = lambda result: results.append(encode(result))
    templar.template(f"{{{{ gatewright_keep({expression}) }}}}")
    return decode(results[0])


def look_up(call: dict) -> Any:
    variables = Variables()
    templar = new_templar(variables.copy())
    lookup = plugins.lookup_loader.get(call["name"], loader=FILES, templar=templar)
    return lookup.run(decode(call["args"]), variables=variables, **decode(call["named"]))


def leave_with(parent: int) -> None:
    """A plug-in that hangs must not outlive a gatewright that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


CALLS = {it.__name__: it for it in (start, add_folder, own_names, exists, apply, look_up)}

for stop in signal.SIGINT, signal.SIGTERM:
    # Leaving in good order lets Ansible remove its temporary folder.
    signal.signal(stop, lambda *_: sys.exit())
threading.Thread(target=leave_with, args=[os.getppid()], daemon=True).start()
serve_calls()
