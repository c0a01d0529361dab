"""`python -m tests.support.catalogue` brings the console's catalogues into line with the code."""

import io
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

from reviewer_ui.catalogue import FOLDER, STORED

ROOT = Path(__file__).parents[2]
PACKAGES = ("signoff", "reviewer_ui", "graphs")
KEYWORDS = {"t": None, "words": None, "plural": (1, 2)}


def in_the_code():
    found = Catalog()
    for source in (path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        text = source.read_text("utf-8")
        for keywords, comments in ((KEYWORDS, []), ({"stored": None}, [STORED])):
            if "signoff.translatable" in text or ("t" in keywords and "reviewer_ui.i18n" in text):
                for _, message, _, _ in extract_from_file("python", source, keywords):
                    found.add(message, auto_comments=comments)
    return found


def read(path):
    return read_po(io.BytesIO(path.read_bytes()))


def update(path, found):
    """With no line numbers and no new dates, which would change with every commit."""
    catalogue = read(path)
    found.creation_date = catalogue.creation_date
    catalogue.update(found, no_fuzzy_matching=True)
    with path.open("wb") as file:
        write_po(file, catalogue, width=0, sort_output=True, ignore_obsolete=True)
    return [each.id for each in catalogue if each.id and not all(forms(each.string))]


def forms(given):
    return list(given) if isinstance(given, list | tuple) else [given]


if __name__ == "__main__":
    for path in FOLDER.glob("*.po"):
        for english in update(path, in_the_code()):
            print(f"{path.name} lacks: {english!r}")
