"""Tells a message's language from its script and, within the Latin script, from its commonest words."""

import unicodedata
from collections import Counter
from functools import cache, lru_cache

from netlift._shared.signals.prose import Prose, words_of

UNDETERMINED = "und"
# ISO 639's code for a language that has no code here.
_OTHER = "mis"

_WORDS_READ = 120
_SHORT = 3
_SCRIPTS = {
    "CJK": "zh", "HIRAGANA": "ja", "KATAKANA": "ja", "HANGUL": "ko", "CYRILLIC": "ru", "ARABIC": "ar",
    "HEBREW": "he", "DEVANAGARI": "hi", "BENGALI": "bn", "TAMIL": "ta", "THAI": "th", "GREEK": "el",
}  # fmt: skip
# In a tie the earlier language wins. A word is listed under every language in which it is common.
_COMMON_WORDS = {
    "en": """the a an and or of to in on at for with from is are was were be it its this that these i you we
        me my your our no not dont doesnt do does did can could should would will have has what why how when
        where which please thanks thank yes now still again also all as so if just there works add fix make
        use run check die come men met per plus an am go up out new""",
    "pt": """o a os as um uma de do da dos das em no na nos para pra por com que e é não sim está estão foi
        isso isto esse essa este esta eu você meu minha me se mais como ainda agora também muito tudo bem ao
        obrigado obrigada valeu funciona funcionou erro faça pode favor certo errado perfeito ficou qual""",
    "es": """el la los las un una de del en para por con que qué y es no sí está están fue eso esto este esta
        yo mi me se más como cómo pero todavía ahora también muy todo bien al lo gracias funciona sigue hola
        puedes favor perfecto hay a o""",
    "fr": """le la les un une de du des en dans pour par avec que qui et est ne pas oui ça ce cette je tu vous
        il mon plus toujours maintenant très merci marche fonctionne cest bonjour peux sur au on a""",
    "de": """der die das ein eine einen den dem und ist sind nicht nein ich du sie es mit für von zu auf in
        noch immer jetzt auch sehr danke bitte funktioniert wie was warum kannst so an am""",
    "it": """il lo la gli le un una di del della in per con che e è non sono questo questa io mi più come
        ancora adesso anche molto grazie funziona ciao puoi perfetto a""",
    "nl": """de het een en van is zijn niet nee ik je dit dat met voor op in nog ook bedankt werkt hoe wat
        waarom kun""",
    "pl": "nie tak jest się na do to że jak ale czy dla jeszcze nadal teraz dziękuję dzięki działa proszę i",
    "tr": "bir ve bu için ile değil evet hayır çok hala şimdi teşekkürler lütfen çalışmıyor nasıl neden",
    "id": "yang dan ini itu tidak dengan untuk saya bisa masih sudah tolong terima kasih apa dari di ke",
    "vi": "không của và là này tôi bạn được cho với vẫn cảm ơn lỗi hãy một có",
}


def language_of(prose: Prose) -> str:
    """An ISO 639 code. Pasted code and logs do not count."""
    if prose.typed.isascii() and len(prose.words) <= _WORDS_READ and _is_plainly_english(prose.words):
        return "en"
    words = [word for word in prose.words if word[0].isalpha()][:_WORDS_READ]
    if "".join(words).isascii():
        return _by_common_words(words)
    scripts = Counter(_script(word[-1]) for word in words)
    latin = scripts.pop(None, 0)
    if scripts:
        script, count = scripts.most_common(1)[0]
        # Other scripts borrow English terms freely; English quotes a foreign word or a Greek letter.
        if 3 * count >= latin and (count > 1 or not latin):
            return "ja" if script == "zh" and "ja" in scripts else str(script)
    return _by_common_words(words)


@lru_cache(maxsize=4096)
def _script(letter: str) -> str | None:
    """None for Latin letters, and for what belongs to no one script."""
    name = unicodedata.name(letter, "").replace("-", " ").partition(" ")[0]
    if name in _SCRIPTS:
        return _SCRIPTS[name]
    return _OTHER if letter > "\u036f" and unicodedata.category(letter) == "Lo" else None


def _is_plainly_english(words: list[str]) -> bool:
    """It has no fewer of its common words than all the other languages together."""
    english = len(_common_words()["en"].intersection(words))
    return english > 0 and english >= len(_words_of_others().intersection(words))


def _by_common_words(words: list[str]) -> str:
    distinct = set(words)
    hits = {language: len(distinct & common) for language, common in _common_words().items()}
    best = max(hits, key=hits.__getitem__)
    if hits[best] >= 2 or (hits[best] and best == "en"):
        return best
    # One foreign-looking word in a longer message is more likely a name, and a very short one an
    # abbreviation or the letter of a choice: "y", "si", "da", "CI es lint".
    if hits[best] and len(words) <= 3 and any(map(_is_telling, distinct & _common_words()[best])):
        return best
    accented = sum(not word.isascii() for word in words)
    return _OTHER if accented >= 2 and len(words) >= 4 else UNDETERMINED


def _is_telling(word: str) -> bool:
    return len(word) > _SHORT or word == "não"


@cache
def _words_of_others() -> frozenset[str]:
    return frozenset().union(*(words for code, words in _common_words().items() if code != "en"))


@cache
def _common_words() -> dict[str, frozenset[str]]:
    return {code: frozenset(words_of(" ".join(text.split()))) for code, text in _COMMON_WORDS.items()}
