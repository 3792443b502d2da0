"""What a reader sees of a page or a chart."""

import html
import re
from pathlib import Path

import surefit


def words(path):
    page = re.sub(r"<(svg|script|style)\b.*?</\1>", "", Path(path).read_text("utf-8"), flags=re.DOTALL)
    return " ".join(
        html.unescape(re.sub(r"</?(span|code|wbr)\b[^>]*>|(<[^>]*>)", lambda tag: " " * bool(tag[2]), page)).split()
    )


def report_of(model, data, tmp_path):
    model.report(data, tmp_path / "page.html")
    return words(tmp_path / "page.html")


def page_of(data, tmp_path, *arguments, **options):
    return report_of(surefit.fit(data, *arguments, **options), data, tmp_path)


def ticks(axis):
    return axis.get_major_formatter().format_ticks(list(axis.get_ticklocs()))
