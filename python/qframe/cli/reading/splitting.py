"""Splits delimited text of any shape into rows and cells."""

import re

import numpy as np
import polars as pl

LINE_END = r"\r\n|\n|\r"
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


def split(text: str, separator: str) -> pl.DataFrame:
    """Each row's `cells`, and the lines from `start` up to `end` that it takes up.

    A space stands for any run of spaces and tabs. A cell is quoted only if its quotes enclose all
    of it, so the one in `5" disk` is text. A `blank` row has nothing but white space.
    """
    if separator == " ":
        between, quoted, repeat = r" \t", _QUOTED, "+"
    else:
        between, quoted, repeat = rf"\x{ord(separator):02x}", f" *{_QUOTED} *", "*"
    cell = rf"(?:{quoted}|[^{between}\r\n]*)"
    # The first form is only a short cut. One Polars string could not hold a file of any size.
    row_pattern = rf'(?:[^"\r\n]*+|{cell}(?:[{between}]{cell})*)(?:{LINE_END})'
    ended = text if text.endswith(("\n", "\r")) else text + "\n"
    rows = pl.DataFrame({"row": re.findall(row_pattern, ended)})

    row = pl.col("row")
    content = row.str.strip_chars_end("\r\n")
    if '"' in text:
        piece = pl.element()
        inside = piece.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
        unquoted = inside.str.replace_all('""', '"', literal=True)
        cells = (
            (content + separator)
            .str.extract_all(f"(?:{quoted}|[^{between}]{repeat})[{between}]")
            .list.eval(piece.str.head(-1))
            .list.eval(pl.when(piece.str.contains(f"^{quoted}$")).then(unquoted).otherwise(piece))
        )
    elif separator == " ":
        cells = content.str.extract_all(f"[^{between}]+")
    else:
        cells = content.str.split(separator)
    n_lines = row.str.count_matches(LINE_END)
    return rows.select(
        cells=cells,
        start=n_lines.cum_sum() - n_lines,
        end=n_lines.cum_sum(),
        blank=(row.str.strip_chars() == "")
        & (~row.str.contains(separator, literal=True) | (separator == " ")),
    )


def quotes_are_regular(data: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes it or is doubled inside it, as RFC 4180 has it."""
    if b'"' not in data:
        return True
    codes = np.frombuffer(b"\n%b\n" % data, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outer = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and not outer.tobytes().translate(
        None, f'"\r\n{separator}'.encode()
    )
