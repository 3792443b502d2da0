"""The patterns of numbers, dates and durations as people write them, in the syntax of polars' regular expressions."""

import re

LOOKALIKES = dict(
    zip("０１２３４５６７８９．，＋－％（）￥−–’\xa0\u202f\u2009", "0123456789.,+-%()¥--'   ", strict=True)
)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫]|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD)"
# After a space any word is a unit. Without one it must be known, since 12A is a code and 3号线 a name.
_JOINED_UNIT = (
    r"%|[元円원]|万元?|㎡|m[²³]|[kcm]?m|[km]?g|lbs?|ml|°[CF]?|℃|min|h|ms|ft|mph|km/h|cc|hp|kWh?|[KMGT]B"
    r"|分钟|小时|個月|个月|公里|[千厘毫平]?米|平方米|[公]?斤|[千毫]?克|元/(?:平米?|㎡|月)|[秒分天年岁歳吨升人次件]"
)
UNIT = rf"{_CURRENCY}|{_JOINED_UNIT}"
# Powers of ten. A small m is metres, unless it follows a currency.
SIZES = {"k": 3, "K": 3, "thousand": 3, "万": 4, "M": 6, "m": 6, "mn": 6, "million": 6, "亿": 8}
SIZES |= {"B": 9, "bn": 9, "billion": 9}
_SIZE = "|".join(size for size in SIZES if size != "m")
SIZED_UNIT = rf"^(?:{_CURRENCY}(m)|{_CURRENCY}?({_SIZE})(?:{_CURRENCY}|元)?)$"
NUMBER = (
    rf"^(?<before>[-+(]?) ?(?<currency>{_CURRENCY}?) ?(?<inner>[-+(]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:[eE](?<exponent>[-+]?[0-9]{1,3}))?(?<close>[-)]?)"
    rf"(?<unit> ?(?:{UNIT}|(?:{_SIZE})(?: ?{_CURRENCY}|元)?)| \p{{L}}(?:\p{{L}}|[/.²³]){{0,9}}[23]?|)(?<after>[-)]?)$"
)
# A number as a program writes it, in a syntax that SQL engines and ONNX share. Its short exponent keeps every match
# within the range of a double.
NUMERAL = r"[-+]?([0-9]{1,40}([.][0-9]{0,40})?|[.][0-9]{1,40})([eE][-+]?[0-9]{1,2})?"
INFINITY = r"(?i:^[-+−]?(inf|infinity|∞)$)"
# 6:45, 6:45 pm, 3:41:07, 59:30.5, and pandas' and Python's '2 days 01:00:00'.
CLOCK = (
    r"(?i:^(?:(?<days>-?\d+) days?,? \+?)?(?<minus>-)?(?<first>\d{1,4}):(?<second>[0-5]\d)(?::(?<third>[0-5]\d))?"
    r"(?<fraction>\.\d+)? ?(?<half>[ap]m)?$)"
)
# 2h 50m, 1 hr 5 min, 3 days 4 hours, and ISO's PT2H50M.
_UNITS_OF_TIME = {
    "days": "d(?:ays?)?",
    "hours": "h(?:ours?|rs?)?",
    "minutes": "m(?:in(?:ute)?s?)?",
    "seconds": "s(?:ec(?:ond)?s?)?",
}
_PARTS_OF_TIME = [rf"(?:(?<{unit}>\d+(?:\.\d+)?) ?{word}\.?,? ?)?" for unit, word in _UNITS_OF_TIME.items()]
WORDED_DURATION = rf"(?i:^p?{_PARTS_OF_TIME[0]}t?{''.join(_PARTS_OF_TIME[1:])}$)"
TWO_NUMBERS = r"\d[^\d.]+\d"
# Eurostat's flags after a figure or its colon for none, such as b for a break in the series and e for an estimate.
FOOTNOTED = r"^(:|[-\d., ]*\d) +([bcdefinprsuz]{1,3})$"

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTHS |= {f"{month:0{width}}": month for month in range(1, 13) for width in (1, 2)}
MONTHS |= {f"q{quarter}": 3 * quarter - 2 for quarter in range(1, 5)}

WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
TIME = (
    r"(?:(?:[t:]|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<zone>[-+]\d\d):?(?<zone_minute>\d\d)?)?)?"
)
_YEAR, _DAY, _NAME = r"(?<year>\d{4}|\d\d)", r"(?<day>\d\d?)(?:st|nd|rd|th)?", r"(?<month>\p{L}{3,10})\.?"
_FULL_YEAR, _MONTH, _QUARTER = r"(?<year>[12]\d{3})", r"(?<month>\d\d?)", r"(?<month>q[1-4])"
BASIC_MOMENT = r"^([12]\d{3})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)"  # 20240131T235959
UNMISTAKABLE = (
    rf"(?<year>\d{{4}})[-/.年] ?(?<month>\d\d?|\p{{L}}{{3}})[-/.月] ?{_DAY}日?",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
)
ORDERED = {
    "dmy": rf"{_DAY}[-/.] ?{_MONTH}[-/.] ?{_YEAR}",
    "mdy": rf"{_MONTH}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    "ymd": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
}
MONTH_AND_TWO_DIGITS = rf"{_NAME}(?:[-/ ]| ?')(?<year>\d\d)"
# Months and quarters, which count from their first day.
PERIODS = (
    rf"{_FULL_YEAR}[-/年m](?<month>\d\d|\d月|\d\d月)",
    rf"{_FULL_YEAR}m{_MONTH}",
    rf"{_NAME}[- ]{_FULL_YEAR}",
    rf"{_FULL_YEAR}[- ]{_NAME}",
    rf"{_MONTH}/{_FULL_YEAR}",
    rf"{_FULL_YEAR}[-/: ]?{_QUARTER}",
    rf"{_QUARTER}[-/ ]{_FULL_YEAR}",
    MONTH_AND_TWO_DIGITS,
)
# All of the forms above in one, with only real names for months.
_FORMS, _NAMES = "|".join((*UNMISTAKABLE, *ORDERED.values(), *PERIODS)), "|".join(" ".join(_MONTH_NAMES).split())
_ANY_DATE = re.sub(r"\\p\{L\}\{3(,10)?\}", _NAMES, f"(?i:^{WEEKDAY}(?:{_FORMS}){TIME}$|{BASIC_MOMENT})")
ANY_QUANTITY = "|".join((NUMBER, INFINITY, CLOCK, f"(?=.*{TWO_NUMBERS}){WORDED_DURATION}", _ANY_DATE))
# A cheap test that every form of a date passes.
LOOKS_LIKE_DATE = (
    r"\d[-/.] ?\d+[-/.] ?\d|\d{4}[-/:年 ]?\p{L}|\d{4}[-/]|[-/ ]\d{4}|\d{8}[ _]|\p{L}{3}[-/.,' ]*\d\d|\p{L}{3}\.?[-/ ]\d"
)
