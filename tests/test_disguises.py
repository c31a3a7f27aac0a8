"""Places and spellings in which spam puts its words."""

import base64
import unicodedata

import pytest
from helpers import SPAM
from synthetic import messages
from test_tokenizer import html, mail, words

from spamnb import Filter
from spamnb.model.weighted import SURE

EVENT = "BEGIN:VCALENDAR\r\nUID:secret\r\n{}\r\nEND:VCALENDAR\r\n"


def multipart(*parts, kind="mixed"):
    return mail("".join(f"--b\n{each}\n" for each in parts), f"multipart/{kind}; boundary=b")


@pytest.mark.parametrize(
    "disguise",
    [
        *("ᴄʜᴇᴀᴘ ᴘɪʟʟs", "ᴄʜᴇᴀᴘ ᴘɪʟʟѕ", "🅲🅷🅴🅰🅿 🅟🅘🅛🅛🅢", "🄲🄷🄴🄰🄿 ⓟⓘⓛⓛⓢ", "ϲheɑp pіlls", "ᏟᎻᎬᎪᏢs"),
        *("c\u0336h\u0336e\u0336a\u0336p\u0336 p\u0332i\u0332lls", "che\u064bap p\u0365i\u0e49lls"),
        *("c h e a p  p i l l s", "C.H.E.A.P P-I-L-L-S", "c_h_e_a_p p * i * l * l * s"),
        *("🅲 🅷 🅴 🅰 🅿  pills", "c·h·e·a·p pills", "c\nh\ne\na\np pills"),
    ],
)
def test_dressed_up_letters(disguise):
    wanted = {"cheaps"} if disguise.startswith("Ꮯ") else {"cheap", "pills"}
    assert words(mail(disguise)) == wanted
    subject = f"Subject: {disguise}".replace("\n", " ")
    assert {f"subject:{word}" for word in wanted} <= set(Filter.tokens(f"{subject}\n\n"))


@pytest.mark.parametrize(
    "disguise",
    [
        *("ǫᴜɪᴄᴋ ɢɪғᴛ", "🇶🇺🇮🇨🇰 🇬\u200b🇮\u200b🇫\u200b🇹", "Q U I C K g.i.f.t"),
        "".join(f"{each}\u0336" for each in "quick gift"),
        "".join(f"\n      <span>{each}</span>" for each in "quick") + "<p>gift",
        "<svg><text><tspan x=0>quick</tspan><tspan x=0>gi<tspan>ft",
    ],
)
def test_what_generators_make(disguise):
    assert words(mail(disguise, "text/html; charset=utf-8")) == {"quick", "gift"}


def test_invitations_in_html_and_several_of_them():
    parts = (
        "Content-Type: text/calendar\n\n" + EVENT.format(line)
        for line in ("X-ALT-DESC;FMTTYPE=text/html:<b>pr</b>ize&nbsp;", "URL:http://shop.example")
    )
    tokens = Filter.tokens(multipart("\nhello", *parts))
    assert {"prize", "link:shop"} <= set(tokens) and "nbsp" not in tokens
    assert words(mail("no calendar", "text/calendar")) == {"no", "calendar"}


def test_a_claimed_destination_hides_nothing_of_the_link():
    page = mail("<a href='https://a@192.0.2.1/prize?r=https://bank.example/'>www.bank.example</a>")
    tokens = Filter.tokens(b"From: a@b.example\n" + page.replace(b"plain", b"html"))
    assert {"relation:link=number", "relation:link=with-user", "link:prize"} <= set(tokens)
    assert "relation:link-text=same" not in tokens


def test_spaced_letters_are_joined_wherever_they_stand():
    for before in range(0, 240, 3):
        assert {"cheap", "pills"} <= words(mail("longer " * before + "c h e a p  p i l l s"))


@pytest.mark.parametrize(
    "text",
    [
        *("ışık ılık", "þú ert", "ʋu ɣe ɖeka ɛ ɔ", "ɓera ƙasa", "əli", "łódź", "ǀxam"),
        *("việt người", "ẹ̀kọ́", "g̃uahẽ", "привет сорока", "οδός κόρη", "հայերեն", "ᏣᎳᎩ", "नमस्ते"),
        *("مَرْحَبًا", "y a o dos", "a v z lesa", "а я и в школу", "ғалым", "nǫkkurr", "1 2 3 4 5"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_real_words_are_left_alone(text, form):
    wanted = set(unicodedata.normalize("NFC", text.casefold()).split())
    assert words(mail(unicodedata.normalize(form, text))) == wanted


def test_a_latin_letter_in_a_russian_word():
    assert words(mail("пpивeт")) == {"привет"}


@pytest.mark.parametrize("kind", ["alternative", "mixed"])
@pytest.mark.parametrize(
    "header", ["text/calendar; method=REQUEST", "application/octet-stream; name=a.ics"]
)
def test_invitations(kind, header):
    event = EVENT.format('DESCRIPTION;ALTREP="cid:a":Your pl\r\n an\\nrenews\\, today\r\nSUMMARY:é')
    found = words(multipart("\nhello", f"Content-Type: {header}\n\n{event}", kind=kind))
    assert found == {"hello", "your", "plan", "renews", "today", "é"}


def test_a_fold_within_a_character():
    event = EVENT.format("SUMMARY:café").encode().replace(b"\xc3", b"\xc3\r\n ")
    assert words(mail(event, "text/calendar")) == {"café"}


def test_names_alt_texts_and_drawings():
    drawing = b"<svg><a xlink:href='//a.example'><text>play</text><text>n<tspan>ow</tspan></text>"
    tokens = Filter.tokens(
        multipart(
            "Content-Type: text/html\n\n<img alt='Big prize'><p hidden><img alt=secret>",
            "Content-Type: application/pdf; name*=utf-8''Overdue_caf%C3%A9.pdf\n\nx",
            "Content-Type: image/svg+xml\nContent-Transfer-Encoding: base64\n\n"
            + base64.b64encode(drawing).decode(),
        )
    )
    assert {"alt:prize", "filename:overdue", "filename:café", "play", "now"} <= set(tokens)
    assert "link:example" in tokens and "alt:secret" not in tokens


@pytest.mark.parametrize(
    "part",
    [
        "Content-Type: text/html\n\n<img alt='{}'>",
        'Content-Type: application/pdf; name="{}.pdf"\n\nx',
        "Content-Type: text/calendar\n\nSUMMARY:{}",
    ],
)
def test_unseen_words_of_good_mail_do_not_help_spam(trained, part):
    def with_part(original, text):
        head, _, body = original.decode().partition("\n\n")
        return f"{head}\n".encode() + multipart(f"\n{body}", part.format(text))

    usual = "minutes of the quarterly planning session with appendix and seating chart"
    for ham, spam in zip(*(messages(x, 20, start=300) for x in ("ham", "spam")), strict=True):
        trained.learn(with_part(ham, usual), "ham"), trained.learn(with_part(spam, ""), "spam")
    padded, bare = (trained.classify(with_part(SPAM, text)).log_odds for text in (usual, ""))
    assert padded >= min(bare, SURE) > 4


@pytest.mark.parametrize(
    "wrapped",
    [
        "https://scan.example/?url=https%3A%2F%2Fshop.example%2Fprize&amp;data=05",
        "https://scan.example/url?q=https://shop.example/prize&amp;sa=D",
        "https://scan.example/v2/url?u=https-3A__shop.example_prize&amp;d=Dw",
        "https://scan.example/v3/__https://shop.example/prize__;!!abc$",
        "https://scan.example/L0/https:%2F%2Fshop.example%2Fprize/1/0100",
        "https://scan.example/?u=https%3A%2F%2Fb.example%2F%3Fu%3Dhttps%253A%252F%252Fshop.example%252Fprize",
    ],
)
def test_wrapped_links(wrapped):
    page = mail(f'<a href="{wrapped}">www.shop.example</a>', "text/html")
    tokens = set(Filter.tokens(b"From: a@shop.example\n" + page))
    assert {"relation:links=same", "relation:link-text=wrapped"} <= tokens
    wanted = {f"link:{word}" for word in "https shop example prize scan".split()}
    of_wrappers = {f"link:{word}" for word in "url v2 v3 l0".split()}
    assert {each for each in tokens if each.startswith("link:")} - of_wrappers == wanted


@pytest.mark.parametrize("text", ["<b><i>www.bank.example</i></b>", "\n <b>www.</b>bank.example"])
def test_link_text_in_tags(text):
    def tokens(label):
        page = mail(f"<a href=//evil.example>{label}</a>", "text/html")
        return Filter.tokens(b"From: a@b.example\n" + page)

    assert tokens(text) == tokens("www.bank.example") and "relation:link-text=other" in tokens(text)


def test_display_decides_where_words_break():
    assert {"pills", "a", "b"} <= set(
        html(
            "<style>.i{display:inline}</style><div class=i>pi</div><div style=display:inline>lls"
            "</div><span style=display:block>a</span><span style=display:block>b</span>"
        )
    )
