"""What gmsh does not tell of a STEP or IGES file: its unit, and the names of solids and faces."""

import math
import re

from plomfx.io.lengths import LENGTH_UNITS

#: The lengths of STEP's metre, by its prefix, in millimetres.
_PREFIXES = {
    "": 1e3,
    "KILO": 1e6,
    "DECI": 100,
    "CENTI": 10,
    "MILLI": 1,
    "MICRO": 1e-3,
    "NANO": 1e-6,
}
#: The units of IGES, by their flags. The flag 3 leaves the unit to its name.
_IGES_UNITS = {
    **{"1": 25.4, "2": 1, "4": 304.8, "6": 1e3, "7": 1e6, "8": 0.0254, "9": 1e-3},
    **{"5": 1609344, "10": 10, "11": 2.54e-5, "": 25.4, "inch": 25.4, **LENGTH_UNITS},
}
_TEXT = r"'[^']*(?:''[^']*)*'"
_ENTITY = re.compile(rf"/\*.*?\*/|#(\d+)\s*=\s*((?:[^;']++|{_TEXT})*+);", re.DOTALL)
_ESCAPE = re.compile(r"\\X2\\((?:[0-9A-F]{4})+)\\X0\\|\\X\\([0-9A-F]{2})|\\S\\(.)", re.IGNORECASE)
_TOPOLOGY = ("MANIFOLD_SOLID", "CLOSED_SHELL", "ADVANCED_FACE", "FACE_", "EDGE_", "VERTEX_")
#: What programs write where the user gave no name.
_NO_NAME = re.compile(r"(none|unnamed|default.*|solid|compound|open cascade.*|[\W\d]*)", re.I)


def is_name(text: str) -> bool:
    return not _NO_NAME.fullmatch(text)


def iges_units(text: str) -> set[float]:
    """Return the unit, in millimetres, that the 14th and 15th global parameters state."""
    rest = "".join(line[:72] for line in text.split("\n") if line[72:73] == "G")
    if not rest:
        raise ValueError("it is not an IGES file: it has no global section")
    if not re.search(r"^S.{71}T", text, re.MULTILINE):
        raise ValueError("it is cut short: it has no terminate section")
    comma, fields = rest[2] if rest.startswith("1H") else ",", list[str]()
    while len(fields) < 15:
        counted = re.match(r" *(\d+)H", rest)
        start, length = (counted.end(), int(counted[1])) if counted else (0, 0)
        more, _, after = rest[start + length :].partition(comma)
        fields.append((rest[start : start + length] + more).strip())
        rest = after
    return {_IGES_UNITS.get(fields[14].lower() if fields[13] == "3" else fields[13], math.nan)}


class StepFile:
    """The entities of a STEP file, as text."""

    def __init__(self, text: str) -> None:
        if "ISO-10303-21" not in text[:10_000]:
            raise ValueError("it is not a STEP file: it does not start with ISO-10303-21")
        if "END-ISO-10303-21" not in text:
            raise ValueError("it is cut short: it does not end with END-ISO-10303-21")
        self.text = text
        self.entities = {
            int(number): body.replace("\n", "") for number, body in _ENTITY.findall(text) if number
        }
        # OpenCASCADE would leave out what is incomplete, and so might give another shape.
        for body in (x for x in self.entities.values() if x.startswith(_TOPOLOGY)):
            self._referred(body)

    def _referred(self, body: str) -> list[int]:
        numbers = [*map(int, re.findall(r"#(\d+)", re.sub(_TEXT, "", body)))]
        for number in (number for number in numbers if number not in self.entities):
            raise ValueError(f"it is damaged: it refers to #{number}, which it does not have")
        return numbers

    def units(self) -> set[float]:
        """Return the units of length of its shapes, in millimetres. An unknown one is NaN."""
        contexts = {
            number
            for body in self.entities.values()
            if re.match(r"\w*SHAPE_REPRESENTATION\s*\(", body)
            for number in self._referred(body)[-1:]
        }
        units = (self.entities[x] for each in contexts for x in self._referred(self.entities[each]))
        return {float(f"{self._length(x):.9g}") for x in units if re.search(r"\bLENGTH_UNIT", x)}

    def _length(self, unit: str, depth: int = 0) -> float:
        if found := re.search(r"SI_UNIT\s*\(\s*\.?(\w*)", unit):
            return _PREFIXES.get(found[1], math.nan)
        for measure in (self.entities[x] for x in self._referred(unit) if depth < 9):
            if found := re.search(r"MEASURE\w*\s*\(\s*(\+?\d+\.?\d*([Ee][-+]?\d+)?)", measure):
                base = self.entities[self._referred(measure)[-1]]
                return float(found[1]) * self._length(base, depth + 1)
        return math.nan

    def face_names(self) -> dict[int, tuple[str, str]]:
        """Return the name of each face's solid, and its own, where it has one of them."""
        names = {}
        for body in self.entities.values():
            is_solid = body.startswith(("MANIFOLD_SOLID_BREP", "BREP_WITH_VOIDS"))
            if is_solid or body.startswith("SHELL_BASED_SURFACE_MODEL"):
                solid = _name(body) if is_solid else ""
                shells = self._referred(body)[: 1 if is_solid else None]
                for face in (x for each in shells for x in self._referred(self.entities[each])):
                    names[face] = solid, _name(self.entities[face])
        return {face: pair for face, pair in names.items() if any(pair)}

    def painted(self, colours: dict[int, int]) -> str:
        """Return the file with some faces in these colours, each 0xRRGGBB, and no other colour.

        gmsh drops the names of faces, but keeps their colours, also in the parts of an assembly.
        """
        first, lines, items, styles = max(self.entities) + 1, list[str](), [], {}

        def add(body: str) -> int:
            lines.append(f"#{first + len(lines)}={body};")
            return first + len(lines) - 1

        for face, colour in colours.items():
            if colour not in styles:
                red, green, blue = ((x + 0.25) / 255 for x in colour.to_bytes(3))
                styles[colour] = add(f"COLOUR_RGB('',{red:.6f},{green:.6f},{blue:.6f})")
                for wrapper in _STYLE:
                    styles[colour] = add(wrapper.format(f"#{styles[colour]}"))
            items.append(add(f"STYLED_ITEM('',(#{styles[colour]}),#{face})"))
        context = next(
            x for x, body in self.entities.items() if "GEOMETRIC_REPRESENTATION_C" in body
        )
        listed = ",\n".join(f"#{item}" for item in items)
        add(f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({listed}),#{context})")
        plain = re.sub(r"=\s*COLOUR_RGB\s*\([^;]*;", "=COLOUR_RGB('',1.,1.,1.);", self.text)
        data, end, rest = plain.rpartition("ENDSEC")
        return data + "\n".join(lines) + "\n" + end + rest


#: The entities between a colour and the item that has it.
_STYLE = (
    "FILL_AREA_STYLE_COLOUR('',{})",
    "FILL_AREA_STYLE('',({}))",
    "SURFACE_STYLE_FILL_AREA({})",
    "SURFACE_SIDE_STYLE('',({}))",
    "SURFACE_STYLE_USAGE(.BOTH.,{})",
    "PRESENTATION_STYLE_ASSIGNMENT(({}))",
)


def _name(body: str) -> str:
    """Return an entity's first text, with the escapes of ISO 10303-21 undone."""

    def character(found: re.Match[str]) -> str:
        if found[1]:
            return bytes.fromhex(found[1]).decode("utf-16-be", errors="replace")
        return chr(int(found[2], 16) if found[2] else ord(found[3]) + 128)

    found = re.match(rf"\w+\s*\(\s*({_TEXT})", body)
    raw = (found[1][1:-1] if found else "").encode("latin-1").decode(errors="replace")
    name = "".join(filter(str.isprintable, _ESCAPE.sub(character, raw.replace("''", "'")))).strip()
    return name if is_name(name) else ""
