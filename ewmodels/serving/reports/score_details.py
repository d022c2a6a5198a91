"""Shows how one course's score came about: its factors, its path, its inputs and its model."""

import json

from ewmodels.risk.inputs import FACTORS, INPUTS
from ewmodels.risk.stored_model import STARTER
from ewmodels.serving.reports.explanation import Record
from ewmodels.text import printable, table

PATH_ROWS = 16
_BARS = "▁▂▃▄▅▆▇█"


def bars(path: list[Record]) -> str:
    """Draw a character for each night's risk."""
    return "".join("·" if night["risk"] is None else _BARS[min(int(night["risk"] * 8), 7)] for night in path)


def score_details(row: Record, every_input: bool) -> str:
    name = printable(f"{row['course_id']}  {row['title'] or ''}").strip()
    lines = [name, "=" * min(len(name), 100)]
    if row["risk"] is None:
        lines.append(f"{'FLAGGED, though not' if row['at_risk'] else 'Not'} scored: {row['method']}.")
    else:
        change = row["risk_change_7d"]
        meaning = (
            "on a scale that only orders students" if row["calibrated"] is False else "risk of failing or withdrawing"
        )
        lines.append(
            f"{'FLAGGED' if row['at_risk'] else 'Not flagged'}: {row['risk']:.0%} {meaning}"
            + (f" ({change * 100:+.0f} in 7 days)." if change is not None else ".")
            + (f" Flags began at {row['flag_threshold']:.0%} that night." if row["flag_threshold"] else "")
        )
        if row["at_risk"] and row["risk"] < (row["flag_threshold"] or 0):
            lines.append("Under that line, a flag is one held from the last seven nights, or marks a long silence.")
    if row["backfilled"]:
        lines.append("This night was backfilled: no adviser saw it at the time.")
    sections = ["\n".join(lines)]
    if row["risk"] is not None:
        sections.append("How the risk adds up, in points\n" + indented(_sum(row)))
    sections += [_path(row["path"]), "Inputs\n" + indented(_inputs(row, every_input)), _model(row)]
    return "\n\n".join(sections)


def _sum(row: Record) -> str:
    parts = sorted(((row[f"contribution_{factor}"] or 0, factor) for factor in FACTORS), reverse=True)
    steps = [(f"{x * 100:+5.1f}", factor.replace("_", " "), row["factors"].get(factor)) for x, factor in parts]
    base, total = (f"{(row[name] or 0) * 100:5.1f}" for name in ("base_risk", "risk"))
    return table(["points", "from", "what was seen"], [(base, "typical classmate", ""), *steps, (total, "risk", "")])


def _path(path: list[Record]) -> str:
    state = [(night["at_risk"], night["scored_by"]) for night in path]
    turns = [n for n in range(len(path)) if n in (0, len(path) - 1) or state[n] != state[n - 1]]
    # Every turn of the flag or the model is shown, and as many other nights as there is room for.
    stride = -(-len(path) // max(PATH_ROWS - len(turns), 1))
    rows = [
        (
            night["as_of"],
            "" if night["risk"] is None else f"{night['risk']:4.0%}",
            "flagged" * night["at_risk"],
            night["scored_by"] + " (backfilled)" * night["backfilled"],
        )
        for n, night in enumerate(path)
        if n in turns or n % stride == 0
    ]
    heading = f"Path over {len(path)} published night{'s' * (len(path) > 1)}  {bars(path)}"
    return f"{heading}\n{indented(table(['night', 'risk', 'flag', 'scored by'], rows))}"


def _inputs(row: Record, every_input: bool) -> str:
    shown = [item for item in INPUTS if item.name in row and (every_input or row.get(f"norm_{item.name}") is not None)]
    rows = [
        (i.name, "unknown" if row[i.name] is None else row[i.name], row.get(f"norm_{i.name}"), i.description)
        for i in shown
    ]
    for signal in json.loads(row["signals"] or "[]"):
        rows.append((signal["name"], signal.get("value", "unknown"), signal.get("norm"), "A signal of this site."))
    return table(["input", "student", "class median", "meaning"], rows)


def _model(row: Record) -> str:
    line = f"Method {row['method']}"
    if row["model_version"]:
        line += f", model {row['model_version']}"
    if model := row["model"]:
        line += (
            f", trained on {model['trained_at']:%Y-%m-%d} from {printable(', '.join(model['terms']))} "
            f"(outcomes through {model['outcomes_through']})"
        )
    elif (row["model_version"] or "").startswith(STARTER):
        line += ", which was trained on the Open University's data (OULAD, CC BY 4.0) and not on this site's"
    return f"{line}. Run {row['run_id']}."


def indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
