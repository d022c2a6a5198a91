"""Parses each field, whether it arrives typed or as text. A value that cannot be read marks its row, never the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.reading.conventions import ISO_TIME, NO_DATE, NO_NAME, NO_VALUE, NOTHING, TIMES, ZONE, Conventions
from ewmodels.ingest.reading.fields import Field

SHIFTED, NOT_JSON = "the row has more cells than the header", "the line is not JSON"
OTHERS = "audit"
"""The field that gathers a file's remaining columns. They may be personal, so the quarantine does not get them."""
FATAL = "Stop: "
"""The prefix of a problem that stops the run however few rows have it, as the rows near it may be misread too."""
EARLIEST, LATEST = "1950-01-01", "2100-01-01"
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
BLANKS = " \t\r\n\u00a0\u202f\u200b\ufeff"
EPOCHS = {"spreadsheet": 25569, "pick": 732}
"""The number that each system gives to 1 January 1970. Pick's day numbers are those of Ellucian Colleague."""
SURELY_A_SPREADSHEETS = 25000
"""A lower day number would be before 1969 in a spreadsheet, and before 2036 in Pick."""
ZONE_NAMES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
"""Hours from UTC. A name that several zones share, such as CST, is understood only if the site's zone has it."""
LOOKS_LIKE = "looks like "
NAMED = {
    "double": "a number",
    "int": "a whole number",
    "bigint": "a whole number",
    "boolean": "true or false",
    "date": "a date",
    "timestamp": "a date and time",
    "deadline": "a date and time",
}


@dataclass
class Parsed:
    value: Column
    problems: list[Column] = field(default_factory=list)
    implausible: Column | None = None


@dataclass(frozen=True)
class FieldParser:
    conventions: Conventions
    zone: str
    settings_key: str

    def typed(self, raw: DataFrame, fields: Sequence[Field]) -> DataFrame:
        """Parse each field to its type, and add `placeholder` and, for a bad row, `note` and `record`.

        `raw` has some of the fields as given, `source_file` and `problem`. `placeholder` names the fields whose value
        stood for "none". `note` has the shape of a value that could not be read.
        """
        types: Mapping[str, str] = dict(raw.dtypes)
        fields = [field for field in fields if field.name in types]
        texts = {f"{f.name} text": self._tidied(f, types[f.name]) for f in fields}
        values, problems, emptied = [], [F.col("problem")], {}
        shapes = [F.lit(None).cast("string")]
        for wanted in fields:
            given = F.col(f"`{wanted.name} text`")
            parsed = self._parsed(wanted, given, types[wanted.name])
            values.append(parsed.value.alias(wanted.name))
            problems += parsed.problems
            if wanted.type in NAMED:
                shapes.append(F.when(given.isNotNull() & parsed.value.isNull(), _shape(wanted)))
            if wanted.required:
                problems.append(F.when(given.isNull(), f"`{wanted.column}` is empty"))
            elif wanted.type not in ("string", "grade"):
                as_given = F.btrim(F.col(wanted.name).cast("string"), F.lit(BLANKS))
                word = given.isNull() & ~F.upper(as_given).isin(*NOTHING)
                emptied[wanted.name] = word if parsed.implausible is None else word | parsed.implausible
        problem = F.coalesce(*problems)
        return raw.withColumns(texts).select(
            *values,
            "source_file",
            problem.alias("problem"),
            F.when(problem.isNotNull(), F.coalesce(*shapes)).alias("note"),
            names_where(emptied).alias("placeholder"),
            F.when(problem.isNotNull(), F.to_json(F.struct(*(f.name for f in fields if f.name != OTHERS)))).alias(
                "record"
            ),
        )

    def _tidied(self, wanted: Field, given_type: str) -> Column:
        """Return the value with no padding and no word for "empty".

        A date becomes ISO text, and a number plain digits.
        """
        given = F.col(wanted.name)
        if given_type != "string" and not (wanted.type in TIMES and given_type in ("int", "bigint", "double")):
            return given
        text = (
            F.btrim(given.cast("string"), F.lit(BLANKS)) if self.conventions.by_hand else F.trim(given.cast("string"))
        )
        if wanted.type not in NAMED:
            text = F.when(~text.isin(*NOTHING, "null"), text)
            if wanted.type in ("id", "choice") and not wanted.required:
                # "none" is one of a submission's statuses.
                text = F.when(~F.upper(text).isin(*NO_NAME, *["NONE"] * (wanted.name != "status")), text)
            if wanted.name in self.conventions.float_ids:
                return F.regexp_replace(text, r"\.0$", "")
            if wanted.type == "id" and self.conventions.by_hand:
                # Two ways to make a spreadsheet keep leading zeros.
                return F.when(F.ascii(text).isin(ord("="), ord("'")), F.btrim(text, F.lit("=\"'"))).otherwise(text)
            return text
        text = F.when(~F.upper(text).isin(*(NO_DATE if wanted.type in TIMES else NO_VALUE)), F.upper(text))
        if wanted.name == "value" and wanted.type == "double":
            # A signal such as an alert is often a yes or a no.
            text = F.when(text.isin("YES", "Y", "TRUE"), "1").when(text.isin("NO", "N", "FALSE"), "0").otherwise(text)
        if wanted.name in self.conventions.plain or wanted.type in ("bigint", "boolean"):
            return text
        return self._iso(text) if wanted.type in TIMES else self._digits(text, wanted.type == "int")

    def _parsed(self, wanted: Field, given: Column, given_type: str) -> Parsed:
        name, kind = f"`{wanted.column}`", wanted.type
        if kind not in NAMED:
            return self._text(wanted, given, given_type)
        if kind in TIMES:
            parsed = self._time(wanted, given, given_type)
        elif kind in ("boolean", "bigint"):
            parsed = Parsed(given.try_cast(kind))
        else:
            parsed = Parsed(given.try_cast("double"))
            if given_type == "string" and wanted.name not in self.conventions.plain:
                parsed.problems.append(self._ambiguous_number(name, given))
        parsed.problems.append(F.when(given.isNotNull() & parsed.value.isNull(), f"{name} is not {NAMED[kind]}"))

        if kind == "int":
            whole = parsed.value.try_cast("int")
            parsed.problems.append(F.when(~whole.eqNullSafe(parsed.value), f"{name} is not {NAMED[kind]}"))
            parsed.value = whole
        elif kind == "double":
            parsed.value = F.when(F.abs(parsed.value) < float("inf"), parsed.value)
        elif kind in TIMES:
            # Systems write years such as 1900 and 9999 to mean "no date".
            plausible = parsed.value.between(EARLIEST, LATEST)
            if wanted.required:
                parsed.problems.append(F.when(~plausible, f"{name} is not a plausible date"))
            parsed.value, parsed.implausible = F.when(plausible, parsed.value), ~plausible
        return parsed

    def _text(self, wanted: Field, given: Column, given_type: str) -> Parsed:
        name = f"`{wanted.column}`"
        if given_type.startswith(("double", "float", "decimal")):
            # An id or grade in a numeric column: 1001.0 is 1001.
            whole = given.try_cast("decimal(38,0)")
            text = F.when(whole == given, whole.cast("string")).when(~F.isnan(given), given.cast("string"))
            rounded = (
                F.abs(given) > (2**53 if given_type != "float" else 2**24) if "decimal" not in given_type else None
            )
            return Parsed(text, [] if rounded is None else [F.when(rounded & text.isNotNull(), _rounded(name))])
        parsed = Parsed(given.cast("string"))
        if given_type == "string" and self.conventions.by_hand and wanted.type == "id":
            scientific = given.contains("E+") & given.rlike(r"^\d([.,]\d+)?E\+\d+$")
            parsed.problems.append(F.when(scientific, _rounded(name)))
            parsed.problems.append(F.when(given.contains("\n"), f"{FATAL}{name} runs over lines; close its quote"))
        if wanted.type == "choice":
            parsed.value = F.lower(parsed.value)
            if self.conventions.by_hand:
                parsed.value = F.translate(parsed.value, " -", "__")
        elif wanted.type == "grade":
            parsed.value = F.regexp_replace(parsed.value, r"^(\d+),(\d+)$", "$1.$2")
        return parsed

    def _time(self, wanted: Field, given: Column, given_type: str) -> Parsed:
        """Parse a date or a time. A time with no zone is local. A time that a clock change skips or repeats is kept."""
        problems = []
        if given_type in ("timestamp", "timestamp_ntz", "date"):
            written = given.cast("timestamp")
            zoned, has_time = F.lit(given_type == "timestamp"), F.lit(given_type != "date")
        else:
            written, zoned, has_time = (
                F.when(given.rlike(f"^{ISO_TIME}$"), given.try_cast("timestamp")),
                _zoned(given),
                given.contains(":"),
            )
            if wanted.name not in self.conventions.plain:
                clock = F.regexp_replace(given, " ?[AP]M", "")
                afternoon = F.when(given.contains("PM"), F.expr("interval 12 hours")).otherwise(
                    F.expr("interval 0 hours")
                )
                number, epoch = given.try_cast("double"), EPOCHS[self.conventions.day_numbers or "spreadsheet"]
                unix, serial = given.rlike(r"^\d{10}(\d{3}|\.\d+)?$|^1\.\d+E(9|12)$"), given.rlike(r"^\d{5}(\.\d+)?$")
                written = (
                    F.when(clock.rlike(f"^{ISO_TIME}$"), clock.try_cast("timestamp") + afternoon)
                    .when(unix, F.timestamp_seconds(F.when(number > 1e11, number / 1000).otherwise(number)))
                    .when(serial, F.timestamp_seconds(F.round((number - epoch) * 86400)))
                )
                zoned, has_time = zoned | unix, has_time | unix | (serial & (number % 1 > 0))
                ambiguous = (
                    f"{FATAL}`{wanted.column}` has dates like 03/04/2025, which could be in March or April; "
                    f'set `{self.settings_key}.date_order` to "day-first" or "month-first"'
                )
                if not self.conventions.day_numbers:
                    counted = (
                        f"{FATAL}`{wanted.column}` has day numbers like 21068, which is in 1957 to a spreadsheet and "
                        f'in 2025 to Colleague; set `{self.settings_key}.day_numbers` to "spreadsheet" or "pick"'
                    )
                    problems.append(F.when(serial & (number < SURELY_A_SPREADSHEETS), counted))
                if not self.conventions.date_order:
                    problems.append(F.when(given.rlike(r"^\d\d?[/-]\d\d?[/-]\d\d"), ambiguous))
        if wanted.type == "date":
            # Midnight UTC is how a plain date is often stored.
            instant = zoned & (F.unix_seconds(written) % 86400 != 0)
            return Parsed(F.when(instant, local_day(written, self.zone)).otherwise(written.cast("date")), problems)
        if wanted.type == "deadline":
            written = F.when(has_time, written).otherwise(written + F.expr("interval 86399 seconds"))
        return Parsed(F.when(zoned, written).otherwise(F.to_utc_timestamp(written, self.zone)), problems)

    def _iso(self, text: Column) -> Column:
        """Rewrite a date as year-month-day. A date whose order of day and month is unknown is left as it is."""
        order, part, year = self.conventions.date_order, r"(\d\d?)", r"(\d{4}|\d\d)\b"
        day_first, month_first = "Y$3-$2-$1", "Y$3-$1-$2"
        late = r"(1[3-9]|[23]\d)"
        numeric = (
            [(f"^{part}[/-]{part}[/-]{year}", day_first if order == "day-first" else month_first)]
            if order
            else [
                (rf"^{late}[/-]{part}[/-](\d{{4}})", day_first),
                (rf"^{part}[/-]{late}[/-](\d{{4}})", month_first),
                (rf"^0?{part}[/-]0?(\1)[/-](\d{{4}})", day_first),
            ]
        )
        rewrites = [
            (r"[\s\u00a0\u202f]+", " "),
            (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? |(?<=\d)(ST|ND|RD|TH)\b", ""),
            (rf"^(\d{{4}})[/.]{part}[/.]{part}", "$1-$2-$3"),
            (r"^((?:19|20)\d\d) ?(\d\d) ?(\d\d) ?(\d\d) ?(\d\d) ?(\d\d)(?: \d{3})?(?=$| )", "$1-$2-$3 $4:$5:$6"),
            (r"^(\d{4})(\d\d)(\d\d)(?=$|[T ])", "$1-$2-$3"),
            (rf"^{part}[ ./-]*([A-Z]{{3}})[A-Z]*[ .,/-]*{year}", day_first),
            (rf"^([A-Z]{{3}})[A-Z]*\.? {part},? (\d{{4}})", month_first),
            (rf"^{part}\. ?{part}\. ?{year}", month_first if order == "month-first" else day_first),
            *numeric,
            (r"^Y([0-6]\d-)", "20$1"),
            (r"^Y(\d\d-)", "19$1"),
            (r"^Y|,(?= )| AT(?= )", ""),
            (r"(?<=[T ])(\d\d)(\d\d)(\d\d)(?=Z?$)", "$1:$2:$3"),
            # Oracle, PeopleSoft and SAS set the time off in their own ways, and Workday gives a date an offset.
            (r"^(\d{4}-\w+-\d\d?)[ :-](\d\d?)[.:](\d\d)[.:](\d\d)", "$1 $2:$3:$4"),
            (r"^(\d{4}-\d\d-\d\d)(?:[+-]\d\d:\d\d|Z)$", "$1"),
            (r"(?<=:\d\d),(?=\d)", "."),
            (r"([AP])\.M\.", "$1M"),
            (r" 12(?=:[\d:.]+ ?[AP]M)", " 00"),
        ]
        text = reduce(lambda text, rewrite: F.regexp_replace(text, *rewrite), rewrites, text)
        for number, month in enumerate(MONTHS, 1):
            text = F.replace(text, F.lit(f"-{month}-"), F.lit(f"-{number}-"))
        for name, offset in _zone_offsets(self.zone).items():
            text = F.replace(text, F.lit(f" {name}"), F.lit(f" {offset}"))
        return text

    def _digits(self, text: Column, whole: bool) -> Column:
        """Reduce a number to digits and a decimal point.

        A number such as 1,234 stays unless the decimal mark is known.
        """
        one_group, decimal = r"^(-?[1-9]\d{0,2})%s(\d{3})$", self.conventions.decimal
        rewrites = [
            (r"[ '%\u00a0\u202f]", ""),
            (r",(?=\d{3}[.,])|(?<=,\d{3}),(?=\d{3}$)", ""),
            (r"\.(?=\d{3}[.,])|(?<=\.\d{3})\.(?=\d{3}$)", ""),
        ]
        if whole or decimal:
            rewrites.append((one_group % ("[.,]" if whole else "," if decimal == "." else r"\."), "$1$2"))
        rewrites.append((r"^(-?\d*),(\d+)$" if decimal else r"^(?!-?[1-9]\d{0,2},\d{3}$)(-?\d*),(\d+)$", "$1.$2"))
        return reduce(lambda text, rewrite: F.regexp_replace(text, *rewrite), rewrites, text)

    def _ambiguous_number(self, name: str, digits: Column) -> Column:
        marks = "" if self.conventions.decimal else ".," if self.conventions.semicolons else ","
        return F.when(
            digits.rlike(rf"^-?[1-9]\d{{0,2}}[{marks}]\d{{3}}$") if marks else F.lit(False),
            f"{FATAL}{name} has numbers like 1{marks[:1]}234, which could be thousands or decimals; "
            f'set `{self.settings_key}.decimal` to "." or ","',
        )


def names_where(conditions: Mapping[str, Column], *earlier: Column) -> Column:
    """Return the names whose conditions hold, after any `earlier` ones and with spaces between, or null if none."""
    names = F.concat_ws(" ", *earlier, *(F.when(condition, name) for name, condition in conditions.items()))
    return F.when(names != "", names)


def _zone_offsets(zone: str) -> dict[str, str]:
    """Return the offset from UTC of each abbreviation that a time may end with."""
    own = [datetime(2025, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
    usual = {name: f"{hours:+03}00" for name, hours in ZONE_NAMES.items()}
    return usual | {f"{day:%Z}": f"{day:%z}" for day in own if f"{day:%Z}".isalpha()}


def _shape(wanted: Field) -> Column:
    """Describe a value without giving it away, with 9 for each digit and A for each letter."""
    text = F.substring(F.col(wanted.name).cast("string"), 1, 40)
    masked = F.regexp_replace(F.regexp_replace(text, r"\p{L}", "A"), r"\p{N}", "9")
    return F.concat(F.lit(f"`{wanted.column}` {LOOKS_LIKE}"), masked)


def _zoned(text: Column) -> Column:
    return text.endswith("Z") | text.rlike(rf":\d\d(\.\d+)?( ?[AP]M)?{ZONE}$")


def _rounded(name: str) -> str:
    return f"{FATAL}{name} was stored as a rounded number, so digits are lost; export it as text"
