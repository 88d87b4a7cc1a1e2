"""The COCO caption tokenizer without Java.

The rules reproduce the observed output of pycocoevalcap's PTBTokenizer (CoreNLP 3.4.1), oddities included,
because published scores depend on them. At each position the longest match wins, and the earlier rule wins
a tie. Text in an `ahead` group counts towards the length but is left for the next token.
"""

import re
from functools import lru_cache

import regex

# No rule sees further than this, so the time stays linear on junk. A longer token is cut.
_WINDOW = 200

_LETTER = r"[\p{L}\p{Mn}\p{Mc}]"
_ALNUM = r"[\p{L}\d]"
_APOSTROPHE = r"['\u2019]"
_APOSTROPHE_LIKE = r"['\u2019\u2018`]"
_WORD = rf"{_LETTER}(?:{_LETTER}|\d)*+(?:[.!?]{_LETTER}(?:{_LETTER}|\d)*+)*"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NEGATION = rf"[nN]{_APOSTROPHE_LIKE}[tT]"
_ACRONYM = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = rf"(?:[dDoOlL]{_APOSTROPHE_LIKE}{_ALNUM})?{_ALNUM}++"
_COMPOUND = rf"{_PART}(?:[-_\u2010\u2011]{_PART})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,]*+(?:-(?:{_ACRONYM}\.|[A-Za-z0-9]+))+"
_JOINED_CAPITALS = r"[A-Z]++(?:[&+][A-Z]+)+"
_SLASH_PART = r"[A-Za-z0-9]++(?:-[A-Za-z]+){0,2}"
_URL_PATH = r"""[^ "<>|()]+[^ "<>|(){}.!?,-]"""
_TAG_NAME = r"[A-Za-z][A-Za-z0-9_:.-]*+"

_TITLE = (
    "(?i:adj|adm|adv|alex|assoc|asst|attys?|ave|brig|capt|cf|cie|col|comdr|cpl|dept|det|drs?|elec|ens|ft|gen"
    "|govs?|hon|insp|invt|jos|lieut|lt|maj|messrs|mlle|mme|mrs?|ms|msgr|mt|natl|pfc|ph|pres|profs?|pvt|reps?"
    "|rev|sens?|sfc|sgt|spc|ste?|supts?|treas|vs|wm)|[Mm][ft]g"
)
_ABBREVIATION = (
    "(?i:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|ala|ariz|calif|colo|conn"
    "|ct|dak|fla|ga|ind|kans?|ky|md|mich|minn|mo|mont|neb|nev|okla|penn|tenn|va|vt|wisc?|wyo|al|assn|bancorp"
    r"|bhd|bldg|blvd|bros|cos?|corp|(?:ed|ph)\.d|esq|est|etc|ext|inc|intl|jr|ltd|plc|rd|rt|seq|sq|sr|sys|tel"
    "|univ)|[Pp]p?t[ey]s?|(?=[A-Z])(?i:ark|az|del|ill|la|mass|miss|ore|pa|tex|wash)"
)
_SENTENCE_OPENER = (
    "(?=[A-Z])(?i:a|about|according|additionally|after|an|as|at|but|earlier|he|her|here|however|if|in|it|last"
    r"|many|more|m[rs]\.|now|once|one|other|our|she|since|so|some|such|that|the|their|then|there|these|they"
    "|this|we|what|when|while|yet|you)"
)
# Other symbols, emoji among them, vanish.
_SYMBOL = (
    r"[!-~\x80\xa1-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u0965\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038"
    r"\u203b\u203e-\u2042\u2044\u2070-\u208e\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff\u3001"
    r"\u3002\u3012\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6]"
)

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_FRACTIONS = {"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
# U+0080 is the euro sign of Windows-1252, and common in wrongly decoded text.
_CURRENCIES = {"¢": "cents", "£": "#"} | dict.fromkeys("€\x80¤₠", "$")
_SYMBOL_NAMES = str.maketrans(_BRACKETS | _FRACTIONS | _CURRENCIES)
_ASCII_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u201b\u2039", "`")
    | dict.fromkeys("\u2019\u203a", "'")
    | dict.fromkeys("“«", "``")
    | dict.fromkeys('"”»', "''")
)
# A space inside a token becomes a no-break space.
_ONE_TOKEN = str.maketrans({" ": "\xa0", "(": "-lrb-", ")": "-rrb-"})

# A pattern keeps its text, unless it comes with a table that respells it.
_PATTERNS: list[str | tuple[str, dict[int, str]]] = [
    r"(?i)can(?P<ahead>not)|(?:gon|wan)(?P<ahead>na)|got(?P<ahead>ta)",
    r"(?i)(?:lem|gim)(?P<ahead>me)|'t(?P<ahead>is|was)",
    rf"{_WORD}(?P<ahead>{_CLITIC})",
    rf"[A-Za-z]+(?<![nN])(?P<ahead>{_NEGATION})",
    _WORD,
    # Words that keep their apostrophe: 'em, '90s, y', O'Neil, ma'am.
    rf"(?i){_APOSTROPHE}(?:n{_APOSTROPHE}?|em|till?|cause|[2-9]0s|[0-9]{{2}}(?= ))",
    rf"(?i)(?:[ldj]|ol|dunkin|somethin){_APOSTROPHE}|y{_APOSTROPHE}(?=\p{{L}})",
    rf"[A-HJ-XZn]{_APOSTROPHE_LIKE}\p{{L}}{{2,}}",
    rf"\p{{L}}{{2,}}+(?<=[aeiouyAEIOUY]){_APOSTROPHE_LIKE}[aeiouA-Z]\p{{L}}*",
    r"(?i)c'mon|e'er|ev'ry|li'l|nat'l|nor'easter|s'mores|cont'd\.|o'o",
    (rf"(?:{_CLITIC}|{_NEGATION})(?P<ahead>[^A-Za-z])", _ASCII_QUOTES),
    # Addresses, mark-up and file names.
    rf"(?i:https?)://{_URL_PATH}",
    rf"(?i:www\.(?:[\w-]+\.)+[a-z]{{2,4}}|(?-i:[a-z]+\.)+(?:com|net|org|edu))/{_URL_PATH}",
    r"(?i)www\.(?:[\w-]+\.)+[a-z]{2,4}",
    r"""[A-Za-z0-9][^ "<>|(){}@]*+@[^ "<>|(){}.]+(?:\.[^ "<>|(){}.]+)*""",
    rf"@[A-Za-z_][A-Za-z0-9_]*|#{_LETTER}+|&#[0-9]+;|(?i:-[lr][rsc]b-|c\+\+|[cf]#)",
    (rf"""</{_TAG_NAME} *>|<{_TAG_NAME}(?: +{_TAG_NAME}(?:="[^"]*"|='[^']*')?)* */?>""", _ONE_TOKEN),
    rf"(?:{_ALNUM}++\.)+(?i:gif|html?|jpe?g|mov|mp3|pdf|png|txt|wav|x|zip)(?P<ahead>[ .?!,])",
    # Numbers, fractions, dates, telephone numbers and currencies.
    r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
    (r"(?:\d{1,4}[- ])?\d{1,4}\\?/\d{1,4}", _ONE_TOKEN),
    r"\d\d?[-/]\d\d?[-/]\d{2,4}",
    (r"(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5}", _ONE_TOKEN),
    r"[A-Z]*\$|[⁰¹²³⁴-⁹]+|[₀-₉]+",
    # Full stops that stay with their word.
    rf"[A-Za-z](?P<ahead>\. +{_SENTENCE_OPENER} )",
    rf"(?:{_ABBREVIATION})\.(?P<ahead>..?)",
    rf"(?:{_TITLE}|{_ACRONYM}|[A-Za-z])\.",
    r"(?i:art|ca|figs?|nos?|op|pp|prop)\.(?P<ahead> ?\d)",
    *(rf"{it}\.(?P<ahead>[,;:\u3001])" for it in (_WORD, _COMPOUND, _DOTTED_COMPOUND, _JOINED_CAPITALS)),
    # T-shirt, 3.5-inch, AT&T, and/or.
    _COMPOUND,
    _DOTTED_COMPOUND,
    _JOINED_CAPITALS,
    rf"{_SLASH_PART}(?:\\?/{_SLASH_PART}){{1,2}}|(?i:anti|pro)-",
    # Emoticons, quotes and other punctuation.
    (r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]](?P<ahead>[^A-Za-z0-9])", _ONE_TOKEN),
    r"[-^x=~<>']_[-^x=~<>']",
    r"'(?P<ahead>[A-Za-z][^ ])",
    (rf"{_CLITIC}|{_NEGATION}|''|\"|[`\u2018-\u201f\u2039\u203a«»]{{1,2}}", _ASCII_QUOTES),
    r"\.{3,}|\.(?: \.){2,}|-+|[?!]+|\*+|(?:\\\*){1,3}|_+|#+|@+|<<|>>",
    (_SYMBOL, _SYMBOL_NAMES),
]
_RULES = [(regex.compile(p), {}) if isinstance(p, str) else (regex.compile(p[0]), p[1]) for p in _PATTERNS]
# Most tokens are plain words, which need no contest between the rules.
_PLAIN_WORD = regex.compile(r"(?!(?i:cannot|gonna|wanna|gotta|lemme|gimme) )[A-Za-z]+(?= )")
# Brackets survive: pycocoevalcap looks for "-LRB-" in text that is already in lower case.
_PUNCTUATION = regex.compile(r"''?|``?|[?!,:;]|-{1,4}|[. ]+")
_SEPARATOR = regex.compile(r"\|\|\||&nbsp;|[^\S ]|[\U00010000-\U0010ffff]")
# A rule looks past a space only after a full stop or a digit. Text is cut at every other space, and since
# most pieces are then single words, their tokens can be cached.
_PIECE = re.compile(r"(?:[^ .\d]*+[.\d][^ ]*+ ++)*+[^ ]*+ *+")
_UNUSUAL = re.compile(r"[^ -%'-{]")  # a caption with none of these has no entity and no separator
_ENTITIES = {"&amp;": "&", "&quot;": '"', "&apos;": "'", "&lt;": "<", "&gt;": ">", "\xad": ""}


def tokenize(caption: str) -> str:
    """Return the caption's lower-case tokens, without punctuation, joined by single spaces.

    Line breaks and `|||` count as white space. In pycocoevalcap they move text to another caption.
    """
    if _UNUSUAL.search(caption):
        for entity, character in _ENTITIES.items():
            caption = caption.replace(entity, character)
        caption = _SEPARATOR.sub(" ", caption)
    text = caption + " "
    # A tag may hold any number of spaces, so text with one is not cut into pieces.
    pieces = [text] if "<" in text else _PIECE.findall(text)
    return " ".join(filter(None, map(_tokenize_piece, pieces)))


@lru_cache(2**16)
def _tokenize_piece(text: str) -> str:
    tokens = []
    position = 0
    while position < len(text):
        if text[position] == " ":
            position += 1
            continue
        token, position = _next_token(text, position)
        if token and not _PUNCTUATION.fullmatch(token):
            tokens.append(token.lower())
    return " ".join(tokens)


def _next_token(text: str, start: int) -> tuple[str, int]:
    """Return the token at `start`, which is empty for an unknown character, and the position after it."""
    if word := _PLAIN_WORD.match(text, start, start + _WINDOW):
        return word[0], word.end()
    token, end, longest = "", start + 1, start
    for pattern, spelling in _RULES:
        match = pattern.match(text, start, start + _WINDOW)
        if match and match.end() > longest:
            longest = match.end()
            end = longest - len(match.groupdict().get("ahead") or "")
            token = text[start:end].translate(spelling)
    return token, end
