import pytest

from netlift import attributes
from tests.support.labels import message_attributes


@pytest.mark.parametrize(
    ("message", "language"),
    [
        ("Why did you delete that?", "en"),
        ("no", "en"),
        ("rename the label to 保存 in the header of the settings page", "en"),
        ("set α to 0.05", "en"),
        ("ask José about the de facto standard", "en"),
        ("这个 useEffect hook 还是不对", "zh"),
        ("好", "zh"),
        ("Ainda não está funcionando", "pt"),
        ("Todavía no funciona, el error sigue ahí", "es"),
        ("gracias", "es"),
        ("Ça ne marche toujours pas", "fr"),
        ("Das funktioniert immer noch nicht", "de"),
        ("まだ動きません", "ja"),
        ("아직 안 돼요", "ko"),
        ("всё ещё не работает", "ru"),
        ("Tämä ei vieläkään toimi oikein", "mis"),
        ("ok", "und"),
        ("Y", "und"),
        ("y", "und"),
        ("E", "und"),
        ("O", "und"),
        ("git push", "und"),
        ("👍", "und"),
        ("```\nprint('не работает')\n```", "und"),
    ],
)
def test_language(message, language):
    found = message_attributes(message, None)
    assert found[attributes.LANGUAGE] == language
    assert (attributes.LANGUAGE_KNOWN in found) == (language not in ("en", "zh", "pt", "und"))


def test_an_unknown_language_is_unread_unless_a_signal_shows():
    assert attributes.SIGNALS not in message_attributes("นี่คืออะไร", None)
    pasted = "นี่คืออะไร\nTraceback (most recent call last):\nKeyError: 1"
    assert message_attributes(pasted, None)[attributes.SIGNALS] == ("complaint",)
