"""Text as the worklist's index holds it, so that "jose" finds José and "p77" finds P-77.

The index finds any three characters in a row. Two spaces stand before each word, so a shorter term finds words' starts.
"""

import re
import unicodedata

GAP = "  "
MOST_TERMS = 12
# Letters that Unicode does not take apart into a plain one and a mark.
PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"})
IDEOGRAPHS = "\u2e80-\U0003ffff"  # written without spaces, so each is a word
WORD = re.compile(rf"\d+|[{IDEOGRAPHS}]|[^\d{IDEOGRAPHS}]+")


def indexed_text(*values: str) -> str:
    return "".join(GAP + term for value in values for term in _terms(value))


def search_phrases(text: str) -> list[str]:
    return [term.rjust(3) for term in _terms(text)[:MOST_TERMS]]


def _terms(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKD", text).casefold().translate(PLAIN)
    bare = ("".join(filter(str.isalnum, term)) for term in re.split(r"[\s^,=]+", folded))
    return [GAP.join(WORD.findall(term)) for term in bare if term]
