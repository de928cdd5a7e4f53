"""When two pieces of text say the same."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans("‘’“”‐‑–−。", "''\"\"----.", "\u200b\u00ad\ufeff")
_WRAPPED = re.compile(
    r"""(\*{1,3}|`{1,3}|\${1,2}|["']|_(?!_))(?P<a>.+)\1|\\\((?P<b>.+)\\\)|«(?P<c>.+)»
    |\\(?:text|textbf|mathrm|mathbf)\{(?P<d>[^{}]*)\}|[(\[](?P<e>[^,()\[\]]+)[)\]]""",
    re.VERBOSE,
)
_DEEPEST_WRAPPING = 6


def unwrap(text: str) -> str:
    """Without surrounding quotes, emphasis and closing punctuation. `C++`, `-5` and `5!` keep their signs."""
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    for _ in range(_DEEPEST_WRAPPING):
        bare = text.rstrip(".,;:!? ")
        if not (bare[-1:].isdigit() and text[len(bare) :].startswith("!")):
            text = bare
        else:
            text = text.rstrip(".,;:? ")
        wrapped = _WRAPPED.fullmatch(text)
        if wrapped is None:
            break
        text = wrapped[wrapped.lastgroup or 0].strip()
    return text


def fold(text: str) -> str:
    """Without differences of case, spacing or Unicode form. Powers stay, since 10⁵ is not 105."""
    parts = re.split(r"([²³¹⁰-ⁿ]+)", text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return " ".join("".join(parts).translate(_TYPOGRAPHY).casefold().split())


def normalize(text: str) -> str:
    return unwrap(fold(text))


def mentions(text: str, phrase: str) -> bool:
    """Whether the phrase stands in the text as whole words, or their plural."""
    pattern = re.escape(normalize(phrase))
    # Scripts such as Chinese put no spaces between words, so only these characters extend one.
    return bool(pattern and re.search(rf"(?<![a-z0-9]){pattern}(?:e?s)?(?![a-z0-9])", fold(text)))
