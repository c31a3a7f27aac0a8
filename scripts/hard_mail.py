"""Messages made to be costly. The tests check that they pass intact; the benchmark times them."""

import random
from collections.abc import Callable

_MB = 1_000_000
_HEAD = b"From: a@example.org\nSubject: hard\n"
_HTML = _HEAD + b"Content-Type: text/html\n\n"
# One is enough to make Python keep four bytes for each character of a text.
_EMOJI = "\U0001f600".encode()
_MIXED = _HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n"


def _nested(depth: int, core: bytes) -> bytes:
    level = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return _HEAD + b"".join(level % (n, n) for n in range(depth)) + b"\n" + core


def _each(template: bytes, count: int) -> bytes:
    return b"".join(template % number for number in range(count))


def _distinct_words() -> bytes:
    return b"".join(b"w%d.%b" % (n, b"\n" if n % 9 == 0 else b" ") for n in range(_MB))


HARD_MAIL: dict[str, Callable[[], bytes]] = {
    "100,000 headers": lambda: b"".join(b"X-H%d: v\n" % n for n in range(100_000)) + _HEAD + b"\nx",
    "100,000 Received": lambda: b"Received: from a by b\n" * 100_000 + b"\nx\n",
    "a million folded lines": lambda: _HEAD + b" \n" * _MB + b"\nx\n",
    "a 50 MB line": lambda: _HEAD + b"\n" + b"a" * (50 * _MB),
    "a 50 MB header": lambda: b"Subject: " + b"a " * (25 * _MB) + b"\n\nx\n",
    "50 MB without a newline": lambda: b"a\r" * (25 * _MB),
    "5,000 nested parts": lambda: _nested(5000, b"x\n"),
    "250 levels around 30 MB": lambda: _nested(250, b"--b\n-\n" * (5 * _MB)),
    "5,000 nested messages": lambda: b"Content-Type: message/rfc822\n\n" * 5000,
    "100,000 parts": lambda: _MIXED + b"--b\nContent-Type: text/html\n\n<p>x</p>\n" * 100_000,
    "false boundaries": lambda: _MIXED + b"--bb\n" * _MB,
    "a megabyte of <": lambda: _HTML + b"<" * _MB,
    "a megabyte of &#": lambda: _HTML + b"&#" * (_MB // 2),
    "a long number in an entity": lambda: _HTML + b"&#" + b"9" * _MB,
    "unclosed comments": lambda: _HTML + b"<!--" * (_MB // 4),
    "unclosed tags": lambda: _HTML + b"<a href='" * (_MB // 9),
    "unclosed quotes": lambda: _HTML + b'<a ="' + b"='" * (_MB // 2),
    "unclosed styles": lambda: _HTML + b"<style>.a{display:none" * (_MB // 20),
    "hidden elements": lambda: _HTML + b"<p style=font-size:0>x" * (_MB // 20),
    "hiding outside tags": lambda: _HTML + b"<p " + b"a" * 100_000 + b">" + b" hidden " * 100_000,
    "50,000 nested elements": lambda: _HTML + b"<div>x" * 50_000,
    "200,000 attributes": lambda: _HTML + b"<p %b>" % b" ".join(b"a%x" % n for n in range(200_000)),
    "many pages of attributes": lambda: (
        _MIXED + b"--b\nContent-Type: text/html\n\n<p%b>x\n" % _each(b" %x", 16_000) * 60
    ),
    "open formatting": lambda: _HTML + b"<p>" + _each(b"<b a=%d>", 9000) + b"<p>x" * 9000,
    "a long link left open": lambda: _HTML + b"<p><a href=%b>" % (b"x" * 400_000) + b"<p>x" * 9000,
    "styles nested in svg": lambda: _HTML + b"<svg>" + (b"<style>" + b"x" * 18) * 19_000,
    "styles nested in math": lambda: _HTML + b"<math>" + (b"<style>" + b"x" * 18) * 19_000,
    "32 MB of invalid HTML": lambda: _HTML + _EMOJI + b"\xff" * (32 * _MB),
    "32 MB of invalid HTML in comments": lambda: _HTML + (_EMOJI + b"\xff<!---->") * (2_700_000),
    "many invalid parts": lambda: _MIXED + (b"--b\n\n%b%b\n" % (_EMOJI, b"\xff" * 250_000)) * 120,
    "many long selectors": lambda: (
        _HTML + b"<style>%b</style>x" % _each(b".c%%d%b{color:red}" % _each(b".a%d", 45), 2000)
    ),
    "nested links": lambda: _HTML + b"<a href=x>" * 19_000 + b" " * 300_000,
    "nested quotes": lambda: _HTML + b"<i class=gmail_quote>x" * 19_000,
    "nested colours": lambda: _HTML + b"<i style='background:#000;font-size:99%'>x" * 12_000,
    "nested tags in reverse": lambda: (
        _HTML + _each(b"<n%d></n>", 6000) + b"".join(b"<n%d>x<br>" % n for n in range(3500, 0, -1))
    ),
    "spaced letters": lambda: _HEAD + b"\n" + b"a b c d-" * _MB,
    "wrapped links": lambda: _HEAD + b"\n" + (b" http://a/?" + b"u=http%253a%252f" * 200) * 80,
    "a calendar of quotes": lambda: (
        _HEAD + b"Content-Type: text/calendar\n\n" + b'SUMMARY;"a"b\n ' * 100_000
    ),
    "many options": lambda: _HTML + b"<select>" + b"<option>x" * 50_000,
    "many rules": lambda: (
        _HTML
        + b"<style>%b</style>" % _each(b".c%d p,p{color:red}", 5000)
        + _each(b"<p class=c%d>x", 15_000)
    ),
    "small open formatting": lambda: _HTML + b"<p><b%b>" % _each(b" a%x", 2000) + b"<p>x" * 4000,
    "one long rule for everything": lambda: (
        _HTML
        + b"<style>%b p{color:red;%b}</style>" % (_each(b".c%d,", 26) * 20, b"x" * 100_000)
        + _each(b"<p id=%%d class='%b'>x" % _each(b"c%d ", 26), 3000)
    ),
    "many styles": lambda: _HTML + _each(b"<p style='color:rgb(%d 0 0)'>x", 15_000),
    "many costly pages": lambda: (
        _MIXED + (b"--b\nContent-Type: text/html\n\n" + b"<div>" * 19_000 + b"\n") * 50
    ),
    "30 MB of encoded HTML": lambda: (
        _HTML[:-1] + b"Content-Transfer-Encoding: base64\n\n" + b"8J+YgDxp" * (4 * _MB)
    ),
    "long parameters": lambda: (
        _MIXED + (b"--b\nContent-Type: a/b" + b";a*1=(" * 30_000 + b"\n\nx\n") * 150
    ),
    "parts of headers": lambda: _MIXED + (b"--b\n" + b"a:\n" * 500 + b"\nx\n") * 19_000,
    "mixed scripts": lambda: _HEAD + b"\n" + "a\u0436,".encode() * _MB,
    "many hosts": lambda: _HEAD + b"\n" + _each(b" http://a.b.t%d www.a.b.u", 5000),
    "unclosed encoded words": lambda: b"Subject:" + b" =?utf-8?b?" * 100_000 + b"\n\nx\n",
    "stray base64 padding": lambda: _HEAD + b"Content-Transfer-Encoding: base64\n\n" + b"A=" * _MB,
    "piled accents": lambda: _HEAD + b"\na" + "\u0301\u0323".encode() * (_MB // 4),
    "invisible text": lambda: _HEAD + b"\n" + "\u200c ".encode() * _MB,
    "every character": lambda: _HEAD + b"\n" + "".join(map(chr, range(0x10000, 0x110000))).encode(),
    "a million distinct words": lambda: _HEAD + b"\n" + _distinct_words(),
    "NULs": lambda: _HEAD + b"\n" + b"\0" * _MB,
    "random bytes": lambda: random.Random(0).randbytes(5 * _MB),
    "an unknown charset": lambda: _HEAD + b"Content-Type: text/plain; charset=x\0y\n\n\xff\xfe\xfd",
    "empty input": lambda: b"",
}
