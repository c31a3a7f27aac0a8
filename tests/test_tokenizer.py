import base64
import binascii
import email
import quopri
import re
import unicodedata

import pytest
from helpers import ROOT, corpus, needs, run

from spamnb import Filter, limits
from spamnb.mail.message import parse
from spamnb.mail.mime import structure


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
        *((name, "cp932", "会議①") for name in ("cp932", "MS932", "x-sjis", "windows-932")),
        *((name, "cp850", "café") for name in ("cp850", "IBM850", "x-cp850")),
        ("iso-2022-jp", "iso2022_jp_ext", "会議ｾｰﾙ"),
        *((name, "utf-8", "café \\u0041") for name in ("hex", "rot13", "unicode_escape", "idna")),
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
    assert {"one", "two", "three"} <= set(html("<table><TD>one</TD><td>two<br>three"))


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


def test_text_without_punctuation_is_read_like_any_other():
    assert len(words(mail(" ".join(f"w{n}" for n in range(301))))) == 300


def test_features_are_bounded_in_length():
    assert Filter.tokens("a" * 500) == ["a" * limits.FEATURE_CHARS]


def test_no_pattern_makes_a_group_possessive():
    """Python before 3.11.5, as in Debian 12, matches those wrongly."""
    for source in (ROOT / "spamnb").rglob("*.py"):
        assert not re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", source.read_text()), source


def has_content(part):
    return not part.is_multipart() and part.get_payload().strip()


def test_mime_walk_agrees_with_the_standard_library():
    files = sorted(corpus("spamassassin").glob("*/*"))[::7]
    compared = 0
    for data in (file.read_bytes() for file in files):
        parts = list(email.message_from_bytes(data).walk())
        kinds = [part.get_content_type() for part in parts if has_content(part)]
        if any(part.defects for part in parts) or b"delivery-status" in data:
            continue
        compared += 1
        for variant in (data, data.replace(b"\n", b"\r\n")):
            ours = [part.media_type for part in structure(parse(variant)).parts]
            assert ours == [kind.split()[0] for kind in kinds]
    assert compared > 800


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("P\u0430yP\u0430l", "paypal"),
        ("\u0392ANK", "bank"),
        ("cкидк" + "a", "скидка"),
        ("сор", "сор"),
    ],
)
def test_look_alike_letters_are_folded_only_in_mixed_words(disguised, plain):
    assert words(mail(f"{disguised} sale")) == {plain, "sale"}


BASE64_PART = b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(b"walnut")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("head", "boundary"),
    [
        (b"Content-Type: multipart/mixed; boundary*0=a; boundary*1*=%62", b"ab"),
        (b"Content-Type: multipart/mixed; boundary*=us-ascii'en'a%62", b"ab"),
        (b"Content-Type: (a) multipart/mixed (boundary=no (x)); boundary= (c) ab (d)", b"ab"),
        (b'Content-Type: multipart/mixed; x="boundary=no"; boundary="a\\"b"', b'a"b'),
        (b"Content-Type : multipart/mixed; boundary=a(1)b", b"a(1)b"),
        (b'Content-Type: multipart/mixed;\nboundary="a:b"', b"a:b"),
        (b"Content-Type: multipart/mixed;" + b' x="y";' * 5000 + b" boundary=ab", b"ab"),
        (b"X-Junk: x\n" * 5000 + b"Content-Type: multipart/mixed; boundary=ab", b"ab"),
        (
            b"X-Junk: %b\n" % (b"x" * 900) * 1000 + b"Content-Type: multipart/mixed; boundary=ab",
            b"ab",
        ),
    ],
    ids=range(9),
)
def test_every_way_to_write_a_boundary(head, boundary, ending):
    message = b"%b\n\n--%b\n%b\n--%b--\n" % (head, boundary, BASE64_PART, boundary)
    assert words(message.replace(b"\n", ending)) == {"walnut"}


def multipart(kind, *parts):
    boundary = b"\n--%d" % len(b"".join(parts))
    head = b"Content-Type: multipart/%b; boundary=%b\n" % (kind.encode(), boundary[3:])
    return (boundary + b"\n").join([head, *parts]) + boundary + b"--\n"


@pytest.mark.parametrize("empty", [b"", b"Content-Type: text/html\n\n<p></p>"])
def test_empty_parts_use_up_no_limit(empty):
    assert words(multipart("mixed", *[empty] * 1000, BASE64_PART)) == {"walnut"}


def test_reaching_a_limit_is_a_feature():
    assert "limit:parts" in Filter.tokens(multipart("mixed", *[b""] * 30_000))
    assert "limit:html" in html("<div>" * 50_000)
    assert not [token for token in html("<p>a" * 500) if token.startswith("limit:")]


def test_the_alternative_that_is_displayed_is_read():
    page = mail("<p>your walnut order has shipped", "text/html")
    for parts in ([mail("a nice day for golf"), page], [page, mail("a nice day for golf")]):
        message = multipart("alternative", *parts)
        assert words(message) == words(page) and "relation:plain=unlike" in Filter.tokens(message)
    honest = mail("Your walnut order <https://a.example/b/c/d/e/f/g> has shipped")
    assert "relation:plain=unlike" not in Filter.tokens(multipart("alternative", honest, page))
    assert words(
        multipart("alternative", mail("golf"), mail("BEGIN:VCALENDAR", "text/calendar"))
    ) == {"golf"}
    assert words(multipart("related", page, mail("golf"))) == words(page)


@pytest.mark.parametrize(
    "naming", [b'name="a.HTM"', b"name*=utf-8''a%2Ehtml", b'name="=?utf-8?q?a=2Ehtml?="']
)
def test_an_attached_page_is_read_whatever_its_type(naming):
    page = b"Content-Type: application/octet-stream; %b\n\n<b>wal</b>nut" % naming
    assert words(multipart("mixed", mail("see"), page)) == {"see", "walnut"}


@pytest.mark.parametrize("streaming", [[], ["-stream"]])
def test_opaque_signed_mail_is_read(tmp_path, streaming):
    openssl, key, certificate = needs("openssl"), tmp_path / "key", tmp_path / "certificate"
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a.example".split()
    run(*making, "-keyout", key, "-out", certificate, program=openssl)
    signing = ["cms", "-sign", "-nodetach", "-signer", certificate, "-inkey", key, *streaming]
    content = mail("first " + "filler " * 3000 + "walnut")
    assert words(run(*signing, program=openssl, input=content).stdout) == words(content)


@pytest.mark.parametrize(
    "body",
    [
        multipart(
            "mixed",
            mail("look"),
            b"Content-Type: message/rfc822\n\n" + mail("pills http://a.example"),
        ),
        mail("look\n> pills\n>> http://a.example"),
        mail("look\n\n---------- Forwarded message ---------\npills http://a.example"),
        mail("look\nFrom: a\nSent: today\npills http://a.example"),
        mail('look<blockquote type="cite"><a href="http://a.example">pills</a>', "text/html"),
        mail('look<div class="gmail_quote"><a href="http://a.example">pills</a>', "text/html"),
    ],
)
def test_what_is_enclosed_or_quoted_is_not_the_senders_own(body):
    tokens = Filter.tokens(body)
    assert words(body) == {"look"} and "quoted:pills" in tokens and "link:example" not in tokens


@pytest.mark.parametrize(
    "body", [mail("> pills"), mail('<blockquote type="cite">pills', "text/html")]
)
def test_quoting_all_of_a_text_does_not_hide_it(body):
    assert words(body) == {"pills"}


def test_lines_are_joined_as_the_sender_meant():
    flowed = "text/plain; charset=utf-8; format=flowed; DelSp=Yes"
    assert words(mail("wal \r\nnut  \ntree", flowed)) == {"walnut", "tree"}
    assert words(mail("wal= \t\r\nnut", encoding="quoted-printable")) == {"walnut"}


def test_charsets_that_are_declared_elsewhere():
    page = '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">发票'
    assert words(mail(page.encode("gbk"), "text/html")) == {"发票"}
    assert words(mail('<meta charset="koi8-r">мир', "text/html; charset=utf-8")) == {"мир"}
    for codec in ("koi8-r", "utf-8"):
        message = "Subject: встреча\n".encode(codec) + mail(b"x", "text/plain; charset=koi8-r")
        assert "subject:встреча" in Filter.tokens(message)


def test_a_byte_order_mark_among_the_headers():
    assert "from:a@b.example" in Filter.tokens(b"Received: x\n\xef\xbb\xbfFrom: a@b.example\n\nhi")
