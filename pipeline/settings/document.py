"""YAML as plain data with line numbers.

Every value stays the text that was typed, and the schema says what it means. So the password 0123 is
not the number 83, and a camera called `no` is not False.
"""

import re
from typing import Any

import yaml

KeyPath = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_DEPTH = 12
MAX_VALUES = 100_000
_NOTHING = frozenset({"", "~", "null", "Null", "NULL"})


class LineError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Document:
    def __init__(self, content: bytes) -> None:
        self.lines: dict[KeyPath, int] = {(): 1}
        self._values = 0
        try:
            _check_nesting(content)
            root = yaml.compose(content, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark if "simple key" in (error.context or "") else error.problem_mark
            raise LineError(mark.line + 1 if mark else 1, _explain(error.problem or "")) from None
        except yaml.YAMLError:
            raise LineError(1, "this is not UTF-8 text. Save the file as UTF-8.") from None
        self.data = None if root is None else self._convert(root, ())

    def line_of(self, path: KeyPath) -> int:
        """The line of the key, or of the nearest key above it that is in the file."""
        return next(
            self.lines[path[:length]] for length in range(len(path), -1, -1) if path[:length] in self.lines
        )

    def _convert(self, node: yaml.Node, path: KeyPath) -> Any:
        line = self.lines.setdefault(path, node.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES or len(path) > MAX_DEPTH:
            raise LineError(line, f"aliases expand to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        if isinstance(node, yaml.ScalarNode):
            if node.tag.startswith("!"):
                raise LineError(line, "a value that starts with ! must be in single quotes.")
            return None if not node.style and node.value in _NOTHING else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*path, index)) for index, item in enumerate(node.value)]
        return self._mapping(node, path)

    def _mapping(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise LineError(line, "a value that starts with { or [ must be in single quotes.")
            if key.value == "<<":
                shared = self._convert(value, (*path, "<<"))
                for mapping in shared if isinstance(shared, list) else [shared]:
                    if not isinstance(mapping, dict):
                        raise LineError(line, "<< must be followed by an alias of a group of keys.")
                    inherited = mapping | inherited
                continue
            if key.value in own:
                first = self.lines[*path, key.value]
                raise LineError(
                    line, f"'{key.value}' is given twice (first on line {first}). Rename or remove one."
                )
            self.lines[*path, key.value] = line
            own[key.value] = self._convert(value, (*path, key.value))
        return inherited | own


def _check_nesting(content: bytes) -> None:
    """Before composing, which recurses."""
    depth = 0
    for event in yaml.parse(content, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise LineError(line, f"values are nested more than {MAX_DEPTH} deep.")


def _explain(problem: str) -> str:
    # The parser's own message quotes the line, which may hold a password.
    if re.search("escape|hexdecimal", problem):
        return 'a backslash inside "double quotes" starts an escape. Put Windows paths in single quotes.'
    return (
        f"this is not valid YAML ({problem}). Indent with spaces, evenly, put a space after each colon, "
        "and put values with special characters, such as %, in single quotes."
    )
