"""Changes one camera's zones and masks in the text of a settings file, and leaves every other character."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from stages.errors import InputError


def with_shapes(text: str, camera: str, index: int, shapes: Mapping[str, Any]) -> str:
    """`shapes` has the new values of some keys. `index` is the camera's place among the cameras."""
    for key, value in shapes.items():
        text = _with_key(_as_mapping(text, camera, index), camera, index, key, value)
    return text


def _camera_node(text: str, camera: str, index: int) -> tuple[yaml.Node, Any, bool]:
    """The camera's key or entry, its value, and whether it lies within braces or brackets."""
    cameras = _entry(yaml.compose(text, yaml.BaseLoader), "cameras")
    found: tuple[yaml.Node, Any] | None
    if cameras and isinstance(cameras[1], yaml.SequenceNode):
        item = cameras[1].value[index]
        named = _entry(item, camera) if isinstance(item, yaml.MappingNode) and len(item.value) == 1 else None
        found = named or (item, item)
    else:
        found = _entry(cameras[1], camera) if cameras else None
    # An alias has the marks of its anchor, which other cameras share.
    if not cameras or not found or found[1].start_mark.index < found[0].start_mark.index:
        raise InputError("The settings file takes this camera from an anchor. Copy the YAML into it by hand.")
    return found[0], found[1], bool(cameras[1].flow_style)


def _entry(mapping: yaml.Node | None, key: str) -> tuple[yaml.Node, Any] | None:
    entries = mapping.value if isinstance(mapping, yaml.MappingNode) else ()
    return next((entry for entry in entries if entry[0].value == key), None)


def _as_mapping(text: str, camera: str, index: int) -> str:
    """A camera that is only a source gets the key `source`."""
    name, node, in_flow = _camera_node(text, camera, index)
    if not isinstance(node, yaml.ScalarNode):
        return text
    start, end = node.start_mark.index, node.end_mark.index
    if in_flow:
        return f"{text[:start]}{{source: {text[start:end]}}}{text[end:]}"
    if name is node:
        return f"{text[:start]}source: {text[start:]}"
    return f"{text[:start].rstrip(' ')}\n{' ' * (name.start_mark.column + 2)}source: {text[start:]}"


def _with_key(text: str, camera: str, index: int, key: str, value: Any) -> str:
    node = _camera_node(text, camera, index)[1]
    found, indent = _entry(node, key), " " * node.value[0][0].start_mark.column
    if found and found[1].start_mark.index < found[0].start_mark.index:
        # An alias: only its name is here.
        start = found[0].start_mark.index
        alias = re.compile(r"\*[^\s,}]+").search(text, found[0].end_mark.index)
        return f"{text[:start]}{key}: {_flow(value)}{text[alias.end() if alias else start :]}"
    if node.flow_style:
        start, end = (found[0].start_mark.index, _end(found[1])) if found else (_end(node) - 1,) * 2
        before = text[:start] if found else re.sub(r",?\s*$", ", ", text[:start], count=1)
        return f"{before}{key}: {_flow(value)}{text[end:]}"
    if not found:
        end = _line_end(text, _end(node))
        return f"{text[:end]}\n{indent}{_block(key, value, indent, {})}{text[end:]}"
    start, end = found[0].start_mark.index, _line_end(text, _end(found[1]))
    return text[:start] + _block(key, value, indent, _comments(text, start, end, found[1])) + text[end:]


def _end(node: yaml.Node) -> int:
    """Where its last value ends. A block's own mark lies past the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or getattr(node, "flow_style", False):
        return int(node.end_mark.index)
    last = node.value[-1]
    return max(last[0].end_mark.index, _end(last[1])) if isinstance(last, tuple) else _end(last)


def _line_end(text: str, place: int) -> int:
    return (text + "\n").index("\n", place - (text[place - 1] == "\n"))


def _comments(text: str, start: int, end: int, node: yaml.Node) -> dict[str, list[str]]:
    """The comments in a stretch, by the shape that each stands above or beside. "" is the key's own line."""
    entries = [] if isinstance(node, yaml.ScalarNode) else node.value
    shapes = [
        (_line_end(text, _end(each[1])), each[0].value)
        if isinstance(each, tuple)
        else (_line_end(text, _end(each)), _flow(yaml.safe_load(yaml.serialize(each))))
        for each in entries
    ]
    owners = [(_line_end(text, start + 1), ""), *shapes]
    found: dict[str, list[str]] = {}
    for match in re.compile(r"""(?<!\w)"(?:[^"\\\n]|\\.)*"|(?<!\w)'[^'\n]*'|(?<=\s)(#.*)""").finditer(
        text, start, end
    ):
        if match[1]:
            owner = next((name for last, name in owners if match.start() <= last), "")
            found.setdefault(owner, []).append(match[1])
    return found


def _block(key: str, value: Any, indent: str, comments: dict[str, list[str]]) -> str:
    """One shape a line, with its last comment beside it. Those of a deleted shape stay at the end."""
    if isinstance(value, Mapping):
        shapes = [(name, f"{_name(name)}: {_flow(corners)}") for name, corners in value.items()]
    else:
        shapes = [(_flow(corners), f"- {_flow(corners)}") for corners in value]
    lines = []
    for owner, line in [("", f"{key}:" if value else f"{key}: {_flow(value)}"), *shapes]:
        *above, beside = comments.pop(owner, [""])
        lines += [*above, f"{line}  {beside}".rstrip()] if owner else [f"{line}  {beside}".rstrip(), *above]
    return f"\n{indent}  ".join([*lines, *(each for own in comments.values() for each in own)])


def _name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][\w-]*", name) else json.dumps(name, ensure_ascii=False)


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_name(name)}: {_flow(own)}" for name, own in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{', '.join(map(_flow, value))}]"
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")
