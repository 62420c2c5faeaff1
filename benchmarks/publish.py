"""Writes the recorded ratios into docs/performance.md, as tables and a chart."""

import json
import re
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks.conftest import RECORD

DOCS = Path(__file__).parents[1] / "docs"
# A table goes between `<!-- family -->` and `<!-- end -->`.
_SLOT = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill(page, table_of):
    """Rewrite each slot of a page of the docs with `table_of(name)`, unless that is None."""

    def filled(slot):
        text = table_of(slot[2])
        return slot[0] if text is None else f"{slot[1]}\n{text}\n{slot[3]}"

    path = DOCS / page
    path.write_text(_SLOT.sub(filled, path.read_text(encoding="utf-8")), encoding="utf-8")


def markdown(header, *rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def family(record, name):
    cases = {case.partition("["): row for case, row in record.items()}
    return {
        label.rstrip("]") or name: row for (stem, _, label), row in cases.items() if stem == name
    }


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def table(rows):
    scored = all("scores" in row for row in rows.values())
    lines = [["Case", "qframe, ms", "Fastest peer", "ms", "Ratio"] + ["Score", "Peer's"] * scored]
    for case, row in rows.items():
        pair = ("qframe", row["peer"])
        ours, theirs = (milliseconds(row["seconds"][name]) for name in pair)
        scores = [f"{row['scores'][name]:.6g}" for name in pair] if scored else []
        lines.append([case, ours, row["peer"], theirs, f"{row['ratio']:.1f}×", *scores])  # noqa: RUF001
    text = markdown(*lines)
    if len(rows) > 3:
        mean = geometric_mean(row["ratio"] for row in rows.values())
        text += f"\nGeometric mean of the ratios: {mean:.1f}.\n"
    return text


def chart(rows):
    rows = sorted(rows.items(), key=lambda item: item[1]["ratio"])
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([case for case, _ in rows], [row["ratio"] for _, row in rows], color="#3b6ea8")
    axes.bar_label(
        bars, [f"{row['ratio']:.1f} ({row['peer']})" for _, row in rows], padding=3, size=8
    )
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.margins(x=0.3)
    axes.set(xlabel="times faster than the fastest peer", title="Exact Lloyd from the same start")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "lloyd.png", dpi=110)


def main():
    record = json.loads(RECORD.read_text())
    fill("performance.md", lambda name: table(rows) if (rows := family(record, name)) else None)
    chart(family(record, "lloyd"))


if __name__ == "__main__":
    main()
