import base64
import binascii
import email
import quopri
import re
import unicodedata

import pytest
from helpers import ROOT, corpus

from spamnb import Filter, limits
from spamnb.mail.message import parse
from spamnb.mail.mime import leaf_parts


def mail(body, kind="text/plain; charset=utf-8", encoding="8bit"):
    body = body.encode() if isinstance(body, str) else body
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + body


def words(message):
    return {token for token in Filter.tokens(message) if ":" not in token}


def html(markup):
    return Filter.tokens(mail(markup, "text/html"))


@pytest.mark.parametrize("text", ["free money", "Free  MONEY!\r\n", "\ufefffree\n\nmoney"])
def test_plain_text_is_all_body(text):
    assert Filter.tokens(text) == ["free", "money"]


def test_text_that_only_looks_like_a_header_is_body():
    assert words(b"Note: free\n\nmoney") == {"note", "free", "money"}
    assert words(b"From me\nto you") == {"from", "me", "to", "you"}


def test_body_can_follow_headers_without_a_blank_line():
    assert {"subject:hi", "free", "money"} <= set(Filter.tokens(b"Subject: hi\nfree money"))


def test_headers_after_a_broken_line_are_still_headers():
    assert "from:b" in Filter.tokens(b"Subject: a\nbroken line\nFrom: b\n\nbody")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("encoding", "encode"),
    [
        ("8bit", bytes),
        ("BASE64", base64.encodebytes),
        ("base64", lambda data: base64.b64encode(data).rstrip(b"=")),
        ("base64", lambda data: base64.encodebytes(data[:4]) + base64.encodebytes(data[4:])),
        ("quoted-printable", lambda data: quopri.encodestring(data).replace(b"ca", b"c=\na")),
        ("x-uuencode", lambda data: b"begin 644 a\n" + binascii.b2a_uu(data) + b"`\nend\n"),
    ],
)
def test_transfer_encodings(encoding, encode, ending):
    message = mail(encode("café crème!".encode()), encoding=encoding).replace(b"\n", ending)
    assert words(message) == {"café", "crème"}


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        *(
            (name, name, "café œuvre")
            for name in ("windows-1252", "iso-8859-15", "utf-16", "utf-7")
        ),
        *((name, name, "привет мир") for name in ("koi8-r", "windows-1251", "iso-8859-5")),
        *((name, name, "無料です") for name in ("shift_jis", "euc-jp", "iso-2022-jp")),
        *((name, name, "무료 광고") for name in ("euc-kr", "iso-2022-kr")),
        ("gb2312", "gbk", "免费發票"),
        ("big5", "big5", "免費發票"),
        ("windows-874", "cp874", "สวัสดี"),
        ("no-such-charset", "utf-8", "café"),
        ("iso-2022-cn", "ascii", "not blanked"),
    ],
)
def test_charsets(label, codec, text):
    assert words(mail(text.encode(codec), f'text/plain; charset="{label}"')) == words(mail(text))


def test_undecodable_bytes_stay_distinct():
    assert words(mail(b"caf\xe9 caf\xe8")) == {r"caf\xe9", r"caf\xe8"}


def test_scripts_without_spaces_give_pairs():
    assert words("免费发票 free") == {"免费", "费发", "发票", "free"}
    assert words("नमस्ते दुनिया") == {"नमस्ते", "दुनिया"}


@pytest.mark.parametrize(
    "disguise",
    ["CAFÉ", unicodedata.normalize("NFD", "café"), "ｃａｆé", "ca\u200bf\xadé", "𝐜𝐚𝐟e\u200d\u0301"],
)
def test_disguised_text(disguise):
    assert words(mail(disguise)) == {"café"}


@pytest.mark.parametrize(
    "markup",
    [
        "caf&eacute;",
        "&#99;a&#x66;&#0000233;",
        "c<b>a</b><!-- x > y -->f<zz q='>'>é",
        "ca&zwnj;fé<script>no()</script><STYLE>p { no: no }</STYLE><title>no</title>",
        "c<span style='display:none'>no</span>afé",
    ],
)
def test_disguised_html(markup):
    assert words(mail(markup, "text/html")) == {"café"}


def test_the_kind_of_space_does_not_show():
    assert Filter.tokens(mail("free\xa0money!")) == Filter.tokens(mail("free money!"))


def test_block_tags_part_words():
    assert {"one", "two", "three"} <= set(html("<TD>one</TD><td>two<br>three"))


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="DISPLAY: none"><div>x</div>secret</div>',
        "<p hidden>secret</p>",
        '<span style="font-size:0px">secret</span>',
        "<i style='opacity:0'>secret</i>",
        "<font color=#FFFFFF>secret</font>",
        "<style>.a, .b { display: none }</style><p class='c b'>secret</p>",
    ],
)
def test_hidden_text_is_kept_apart(markup):
    tokens = html(f"before {markup} after")
    assert {"before", "after", "hidden:secret"} <= set(tokens) and "secret" not in tokens


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0"><p style="font-size:14px">shown</p></td>',
        "<td bgcolor=black><font color=white>shown</font></td>",
        '<p style="opacity:0.9;overflow:hidden" title="a hidden gem">shown</p>',
        '<img style="display:none">shown',
        "<style>.a{display:none} @media (x) {.a{display:block}}</style><p class=a>shown",
    ],
)
def test_visible_text_is_not_taken_for_hidden(markup):
    assert "shown" in html(markup)


def test_links():
    assert {"link:pills", "link:buy"} <= set(html('<a HREF="http://pills.example/buy">x</a>'))
    assert "link:pills" in Filter.tokens("see https://pills.example/")


def test_text_behind_a_large_attachment_is_read():
    attachment = b'Content-Type: application/pdf; name="a.PDF"\n\n' + b"QUJD\n" * 4_000_000
    message = mail(b"--b\n" + attachment + b"--b\n\nbehind\n--b--\n", "multipart/mixed; boundary=b")
    assert {"behind", "part:application/pdf", "file:pdf"} <= set(Filter.tokens(message))
    assert words(message) == {"behind"}


def test_a_multipart_that_cannot_be_split_is_text():
    assert words(mail("free money", "multipart/mixed; boundary=gone")) == {"free", "money"}


def test_encoded_words_may_split_a_character():
    subject = b"Subject: =?utf-8?q?caf=C3?=\n =?UTF-8?B?qQ==?= au_lait\n\n"
    assert {"subject:café", "subject:au"} <= set(Filter.tokens(subject))


@pytest.mark.parametrize(
    "header",
    ["X-Spamnb: Spam", "X-Spam-Flag: YES", "X-Bogosity: Spam", "X-Rspamd-Score: 9", "Status: RO"]
    + ["X-Mozilla-Status: 0001", "X-Keywords: Junk", "Date: 1 Jan 2001", "X-Gmail-Labels: Spam"],
)
def test_verdicts_flags_and_dates_are_not_features(header):
    assert Filter.tokens(f"{header}\nSubject: a\n\nb") == Filter.tokens("Subject: a\n\nb")


@pytest.mark.parametrize("tag", ["[SPAM]", "*****SPAM*****", "{Spam?}", "***SPAM(7.2)***"])
def test_a_verdict_in_the_subject_is_not_a_feature(tag):
    assert Filter.tokens(f"Subject: {tag} a\n\nb") == Filter.tokens("Subject: a\n\nb")


@pytest.mark.parametrize("padding", ["pad ", "pad. ", "\u200c\xa0 "])
def test_padding_one_end_does_not_hide_the_text(padding):
    assert "pills" in words(mail(padding * 2000 + "pills")) & words(mail("pills " + padding * 2000))


def test_word_lists_on_both_sides_do_not_hide_the_text():
    filler = " ".join(f"w{n}" for n in range(500))
    found = words(mail(f"{filler}. Buy pills, today. {filler}"))
    assert "pills" in found and len(found) < 50


def test_features_are_bounded_in_length():
    assert Filter.tokens("a" * 500) == ["a" * limits.FEATURE_CHARS]


def test_no_pattern_makes_a_group_possessive():
    """Python before 3.11.5, as in Debian 12, matches those wrongly."""
    for source in (ROOT / "spamnb").rglob("*.py"):
        assert not re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", source.read_text()), source


def test_mime_walk_agrees_with_the_standard_library():
    files = sorted(corpus("spamassassin").glob("*/*"))[::7]
    compared = 0
    for data in (file.read_bytes() for file in files):
        parts = list(email.message_from_bytes(data).walk())
        kinds = [part.get_content_type() for part in parts if not part.is_multipart()]
        if any(part.defects for part in parts) or b"delivery-status" in data:
            continue
        compared += 1
        for variant in (data, data.replace(b"\n", b"\r\n")):
            ours = [part.media_type for part in leaf_parts(parse(variant))]
            assert ours == [kind.split()[0] for kind in kinds]
    assert compared > 800
