"""The numbers in a piece of text, as exact values."""

import re
import unicodedata
from decimal import Context
from fractions import Fraction
from typing import NamedTuple

_LONGEST_NUMERAL = 1000
_EXACT = Context(prec=4 * _LONGEST_NUMERAL)

_UNDER_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNDER_TWENTY.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), start=2)
}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_SCALE = "|".join(_SCALES)
_UNDER_HUNDRED = rf"(?:(?:{_TENS.replace(' ', '|')})[- ](?:{'|'.join(list(_WORDS)[1:10])})|{'|'.join(_WORDS)})\b"
_PARTS = r"[- ](?:half|halves|thirds?|quarters?|(?:four|fif|six|seven|eigh|nin|ten)ths?)\b"

_NUMERAL = re.compile(
    rf"""
    (?P<sign>(?<![\w)%.])-|^-[ ]|\bnegative[ ])?[$€£¥₹]?
    (?:
        (?<![\w.])(?:
            (?:(?P<whole>\d++)[ ](?:and[ ])?)?(?P<top>\d++)[ ]?/[ ]?(?P<bottom>\d++)(?![.,]\d)
          | (?P<digits>\d{{1,3}}(?:[ ]\d{{3}}(?!\d|-[a-z]))++(?:\.\d++)?|(?:\d|\.\d)(?:\d|[.,:]\d)*+)
            (?:(?:e|[ ]?[x×*][ ]?10\^)(?P<exponent>[-+]?\d++))?
        )
      | \b(?P<words>(?a:
            (?:{_UNDER_HUNDRED}|a(?=[ ](?:{_SCALE})))(?:[ ]hundred(?:[ ](?:and[ ])?{_UNDER_HUNDRED})?)?
        ))
    )
    (?:[ ](?P<scale>(?a:{_SCALE}))s?\b)?
    (?P<percent>[ ]?(?:%|per[ ]?cent\b))?
    (?P<altered>(?-i:[kKMBinxyz])\b|[ ]?[π√^²³]|{_PARTS}|[ ]and[ ]a[ ]half|\.\.\.\d|[ ]?\\[a-z])?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_GROUPED = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[, ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"<<[^<>\n]{0,200}>>", ""),  # GSM8K's calculator notes
        (r"<([\d$.,-]{1,40})>", r"\1"),
        (r"[−–－]", "-"),
        (r"(?<=\d)(?=\\[dt]?frac|[¼-¾⅐-⅞])", " "),  # mixed numbers
        (r"\{,\}|,\\! ?", ","),
        (r"\^ ?\{?\\circ\}?", "°"),
        (r"\\[dt]?frac ?(?:\{ ?(-?)(\d{1,99}) ?\}|(\d)) ?(?:\{ ?(\d{1,99}) ?\}|(\d))", r"\1\2\3/\4\5"),
        (r"\\[dt]?frac ?\{([^{}]{1,99})\} ?\{([^{}]{1,99})\}", r"(\1)/(\2)"),
        (r"\\(?:times|cdot)\b", "×"),
        (r"\\div\b", "÷"),
        (r"\\approx\b", "≈"),
        (r"\\(?:textbf|mathbf) ?\{([^{}]{1,99})\}", r"**\1**"),
        (r"\\(?:text|mathrm|mbox|boxed|left|right|q?quad)\b|\\[()\[\]!]|\\(?=[$%])|[{}`]", ""),
        (r"\\[ ,;]", " "),
        (r"[^\S\n]+", " "),
        (r"(?<=[^\w\s)%$*.] )- (?=\d)|(?<==)- (?=\d)", "-"),
    ]
]
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")


class Numeral(NamedTuple):
    value: Fraction | None
    """None where it cannot be read for certain, like `1,5`, `3:30` or `2π`."""
    start: int
    end: int
    scale: str
    """A word such as "million", which `value` leaves out."""
    is_percent: bool
    is_fraction: bool
    in_words: bool

    def scaled(self, question: str) -> Fraction | None:
        """`5 million` is 5 if the question asks how many millions."""
        asked = rf"\b(?:how many|in|number of) {self.scale}s?\b"
        if self.value is None or not self.scale or re.search(asked, question, re.IGNORECASE):
            return self.value
        return self.value * _SCALES[self.scale]

    def written(self, question: str) -> str | None:
        """In one standard spelling, such as `1200.5`, `3/4` or `25%`."""
        value = self.scaled(question)
        if value is None:
            return None
        text = str(value) if self.is_fraction else f"{_EXACT.divide(value.numerator, value.denominator):f}"
        return text + "%" * self.is_percent


def plain(text: str) -> str:
    """The text without LaTeX and typography, which `find_numerals` expects."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _VULGAR_FRACTION.sub(lambda m: unicodedata.normalize("NFKC", m[0]).replace("⁄", "/"), text).strip()


def find_numerals(text: str) -> list[Numeral]:
    return [
        Numeral(
            _value(match),
            match.start(),
            match.end(),
            scale=(match["scale"] or "").casefold(),
            is_percent=bool(match["percent"]),
            is_fraction=bool(match["top"]),
            in_words=bool(match["words"]),
        )
        for match in _NUMERAL.finditer(text)
    ]


def mentions_value(text: str, value: Fraction) -> bool:
    """Whether the text holds the value in any spelling, with either sign."""
    text = plain(re.sub(r"(?m)^ {0,8}\d{1,2}[.)] (?=\S)", "", text))
    for numeral in find_numerals(text):
        readings = [numeral.value, numeral.scaled("")]
        if numeral.value is None or numeral.is_fraction:
            parts = re.findall(r"\d{1,99}(?:\.\d{1,99})?", text[numeral.start : numeral.end])
            readings += map(Fraction, parts)
        if numeral.value is not None and numeral.is_percent:
            readings.append(numeral.value / 100)
        if value in readings or -value in readings:
            return True
    return False


def _value(match: re.Match[str]) -> Fraction | None:
    if match["altered"] or len(match[0]) > _LONGEST_NUMERAL:
        return None
    if match["words"]:
        value = Fraction()
        for word in re.split("[- ]", match["words"].casefold()):
            value = value * 100 if word == "hundred" else value + _WORDS.get(word, word == "a")
    elif match["top"]:
        if int(match["bottom"]) == 0:
            return None
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    else:
        digits, exponent = match["digits"].removesuffix(":00"), int(match["exponent"] or 0)
        if not _GROUPED.fullmatch(digits) or abs(exponent) > _LONGEST_NUMERAL:
            return None
        value = Fraction(re.sub("[, ]", "", digits)) * Fraction(10) ** exponent
    return -value if match["sign"] else value
