"""Prints a database's values in the form that `holdfast plugins test` reads."""

import base64
import json
import sqlite3
import sys

for (value,) in sqlite3.connect(sys.argv[1]).execute("SELECT value FROM records"):
    stored = value.encode() if isinstance(value, str) else value
    print(json.dumps(None if stored is None else base64.b64encode(stored).decode()))
