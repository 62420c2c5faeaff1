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
    lines.append(["---"] * len(lines[0]))
    for case, row in rows.items():
        pair = ("qframe", row["peer"])
        ours, theirs = (milliseconds(row["seconds"][name]) for name in pair)
        scores = [f"{row['scores'][name]:.6g}" for name in pair] if scored else []
        lines.append([case, ours, row["peer"], theirs, f"{row['ratio']:.1f}×", *scores])  # noqa: RUF001
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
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
    record, page = json.loads(RECORD.read_text()), DOCS / "performance.md"
    text = page.read_text(encoding="utf-8")
    page.write_text(
        _SLOT.sub(lambda m: f"{m[1]}\n{table(family(record, m[2]))}\n{m[3]}", text),
        encoding="utf-8",
    )
    chart(family(record, "lloyd"))


if __name__ == "__main__":
    main()
