"""Prints a JUnit file's totals, cases and text as JSON."""

import json
import sys
from xml.etree import ElementTree

root = ElementTree.parse(sys.argv[1]).getroot()
totals = {name: int(root.attrib[name]) for name in ("tests", "failures", "errors", "skipped")}
cases = [
    [case.get("classname"), case.get("name"), next((child.tag for child in case), None)]
    for case in root.iterfind("testsuite/testcase")
]
print(json.dumps({"totals": totals, "cases": cases, "text": "".join(root.itertext())}))
