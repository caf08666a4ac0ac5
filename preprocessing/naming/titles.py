"""The words that come before a name and are not part of it."""

import re

MALE, FEMALE = ("mr", "mister", "sir", "lord"), ("mrs", "ms", "miss", "madam", "dame", "lady")
_OTHERS = (
    "dr doctor prof professor rev reverend father sister rabbi imam president vice chancellor prime minister secretary "
    "sen senator rep representative congressman congresswoman gov governor mayor councillor cllr ambassador judge "
    "justice gen general col colonel maj major capt captain lt lieutenant sgt sergeant officer det detective "
    "inspector chief sheriff coach"
)
TITLES = rf"(?:\b(?:{'|'.join([*MALE, *FEMALE, *_OTHERS.split()])})\.?\s+)+"


def without_titles(name: str) -> str:
    return re.sub(rf"^{TITLES}", "", name.strip(), flags=re.IGNORECASE)
