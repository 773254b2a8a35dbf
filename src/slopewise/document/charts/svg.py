"""Turns matplotlib's SVG file into a small element that can share a page with others."""

import hashlib
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_REFERENCE = re.compile(r"(?<=url\(#)[^)]+")
_FRACTION = re.compile(r"-?\d+\.\d{3,}")
_FAMILY = re.compile(r"font-family:[^;]*;? ?")
_FEW_POINTS = 8
_POINTS_AN_EM = 9.5  # at its largest, a chart's text is about the size of the page's


def inline(file: str, salt: str, behind: Element | None = None) -> str:
    """Ids come from the drawing and the salt, so a chart's text is the same on every run."""
    root = ElementTree.fromstring(file)
    for element in root.iter():
        element.tag = _local(element.tag)
        element.attrib = {_local(name): value for name, value in element.attrib.items()}
    _prune(root)
    for element in root.iter():
        _shorten(element)
    _gather_points(root)
    if behind is not None:
        root.insert(0, behind)
    _rename(root, "")
    digest = hashlib.sha256(ElementTree.tostring(root) + salt.encode(errors="replace"))
    _rename(root, f"c{digest.hexdigest()[:7]}")
    box = root.attrib["viewBox"]
    root.attrib = {
        "viewBox": box,
        "style": f"max-width:{float(box.split()[2]) / _POINTS_AN_EM:.1f}em",
        "font-family": "system-ui,sans-serif",
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _prune(parent: Element) -> None:
    """Drop metadata, the style sheet (which would reach the whole page) and idle groups."""
    kept: list[Element] = []
    for child in parent:
        _prune(child)
        if child.tag in ("g", "defs") and (not len(child) or set(child.attrib) == {"id"}):
            kept.extend(child)
        elif child.tag not in ("metadata", "style"):
            kept.append(child)
    parent[:] = kept


def _shorten(element: Element) -> None:
    element.tail = None
    if element.tag not in ("text", "tspan"):
        element.text = None
    for name in {"d", "x", "y"} & set(element.attrib):
        rounded = _FRACTION.sub(lambda number: f"{float(number[0]):.2f}", element.attrib[name])
        element.set(name, " ".join(rounded.split()))
    if "style" in element.attrib:
        element.set("style", _FAMILY.sub("", element.attrib["style"]).replace(": ", ":"))


def _gather_points(root: Element) -> None:
    """Points of one shape and colour become the markers of an unseen line, a quarter the size."""
    for index, group in enumerate(list(root.iter("g"))):
        kinds = {(child.tag, child.get("href"), child.get("style")) for child in group}
        if len(group) < _FEW_POINTS or len(kinds) > 1 or group[0].tag != "use":
            continue
        name, shape = f"points{index}", {key: group[0].attrib[key] for key in ("href", "style")}
        marker = Element("marker", id=name, overflow="visible", markerUnits="userSpaceOnUse")
        marker.append(Element("use", shape))
        places = " ".join(f"{float(p.attrib['x']):.1f},{float(p.attrib['y']):.1f}" for p in group)
        ends = {f"marker-{end}": f"url(#{name})" for end in ("start", "mid", "end")}
        group[:] = [marker, Element("polyline", ends, points=places, fill="none")]


def _rename(root: Element, prefix: str) -> None:
    """Number the ids that something refers to, and drop the others."""
    names: dict[str, str] = {}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"{prefix}-{len(names)}")

    for element in root.iter():
        for name, value in element.attrib.items():
            if name == "href" and value.startswith("#"):
                element.set(name, f"#{renamed(value[1:])}")
            elif "url(#" in value:
                element.set(name, _REFERENCE.sub(lambda found: renamed(found[0]), value))
    for element in root.iter():
        if (old := element.attrib.pop("id", "")) in names:
            element.set("id", names[old])
