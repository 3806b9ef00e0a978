"""The units in which numbers are shown. They are labels, and convert nothing."""

from plomfx.io.names import find_name


class Units(dict[str, str]):
    """The unit of each input and output that has one, by its name in any letter case."""

    def of(self, subject: object) -> str:
        """Return the unit of a name, of a statistic or of a limit on one, or else ""."""
        statistic = getattr(subject, "statistic", subject)
        has_unit = getattr(statistic, "has_output_unit", isinstance(subject, str))
        name = find_name(str(getattr(statistic, "output", subject)), self)
        return self[name] if has_unit and name else ""

    def heading(self, subject: object) -> str:
        """Return the same as "mean(sag), mm", for an axis or a column."""
        return ", ".join(filter(None, [str(subject), self.of(subject)]))

    def after(self, number: object, subject: object) -> str:
        """Return the same as "2.5 mm". A float gets four digits."""
        text = f"{number:.4g}" if isinstance(number, float) else str(number)
        return f"{text} {self.of(subject)}".rstrip()
