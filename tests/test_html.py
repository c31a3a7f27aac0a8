"""What a reader sees of a page, and what they don't."""

import random

import pytest
from helpers import SPAM
from synthetic import messages
from test_tokenizer import html

from spamnb import Filter
from spamnb.mail.css import effects
from spamnb.mail.css_values import is_faint
from spamnb.mail.html import render

HIDDEN = [
    '<div style="DISPLAY: none"><div style="display:block">x</div>secret</div>',
    *("<p hidden>secret</p>", "<p hidden>secret<p>", "<div><span hidden>secret</div>"),
    '<span style="font-size:0px">secret</span>',
    '<div style="font:1px/0 Arial"><b style="font-size:120%">secret</b></div>',
    *("<i style='opacity:0'>secret</i>", "<i style='color:transparent'>secret</i>"),
    *("<font color=#FFFFFF>secret</font>", "<p style='color:rgb(254 255 255)'>secret</p>"),
    "<table bgcolor=navy><td><font color=000080>secret</font></table>",
    "<p style='background:#000 none'>secret</p>",
    "<p style='position:absolute;left:-9999px'>secret</p>",
    "<p style='text-indent:-100em'>secret</p>",
    "<p style='position:absolute;left:9999px'>secret</p>",
    *("<p style='display:none;display:bogus'>secret</p>", "<video>secret</video>"),
    *("<p style='width:0;overflow-x:hidden'>secret</p>", "<p style='filter:opacity(0)'>secret</p>"),
    "<p style='max-height:0;overflow:hidden'>secret</p>",
    "<p style='position:absolute;clip:rect(0,0,0,0)'>secret</p>",
    "<p style='clip-path:inset(100%)'>secret</p>",
    "<p style='visibility:/**/hidden'>secret</p>",
    "<style>.a, .b { display: none }</style><p class='c b'>secret</p>",
    "<style>#x p.a{color:white}</style><div id=x><b><p class=a>secret</p></b></div>",
    "<style>.a{display:none!important}</style><p class=a style='display:block'>secret</p>",
    "<style>@media screen{.a{font-size:0}}</style><p class=a>secret</p>",
    "<style>.a{display:none} @media print{.a{display:block}}</style><p class=a>secret</p>",
    "<details><summary>more</summary>secret</details>",
]
SHOWN = [
    *('<img alt="<!--">shown', "<style-x>shown", '<img style="display:none">shown'),
    '<table><td style="font-size:0"><p style="font:bold 14px/2 Arial">shown</p></table>',
    "<div style='visibility:hidden'><p style='visibility:visible'>shown</div>",
    "<table><td bgcolor=black><font color=white>shown</font></table>",
    "<style>body{background:#123}</style><p style='color:#fff'>shown",
    "<p style='background:url(a.png);color:white'>shown",
    "<p style='color:white'><a href=x>shown</a>",
    '<p style="opacity:0.9;overflow:hidden;height:40px" title="a hidden gem">shown</p>',
    "<p style='height:0'>shown",
    "<style>.a{height:0;overflow:hidden}.a{height:auto}</style><p class=a>shown",
    "<style>.a{margin-left:-9999px} @media (x) {.a{margin-left:0}}</style><p class=a>shown",
    "<p style='left:-9999px'>shown",
    "<p hidden style='display:block'>shown",
    "<style>.a{display:none} @media (x) {.a{display:block}}</style><p class=a>shown",
    "<style>@media (max-width:9px){.a{display:none}}</style><p class=a>shown",
    "<style>.a{display:none} p.a:first-child{display:block}</style><p class=a>shown",
    "<style>#b{display:block} .a{display:none}</style><p class=a id=b>shown",
    "<style>.b .a{display:none} .a:hover{display:none}</style><p class=a>shown",
    *(
        f"<!--{'<p>x' * 500_000}-->shown",
        f"<img src='data:image/png;base64,{'A' * 3_000_000}'>shown",
    ),
]


@pytest.mark.parametrize("markup", HIDDEN)
def test_hidden_text_is_kept_apart(markup):
    tokens = html(f"before {markup} after")
    assert {"before", "after", "hidden:secret"} <= set(tokens) and "secret" not in tokens


@pytest.mark.parametrize("markup", SHOWN, ids=lambda markup: markup[:60])
def test_visible_text_is_not_taken_for_hidden(markup):
    assert "shown" in html(markup)


def test_only_links_that_can_be_seen_count():
    picture = f"<img src='data:image/png;base64,{'AB+/' * 999}'>"
    tokens = html(
        f"{picture}<p hidden><a href=//bank.example>a</a></p><a href=//shop.example>b</a>"
    )
    assert [each for each in tokens if "link:" in each] == [
        "link:data",
        "link:example",
        "link:shop",
    ]


def test_spam_that_passes_for_hidden_is_still_caught(trained):
    head, _, body = SPAM.partition(b"\n\n")
    head = head.replace(b"Subject", b"X-Was") + b"\nContent-Type: text/html\n\n"
    assert (
        trained.classify(head + b"<p hidden>" + body).log_odds > trained.classify(head).log_odds + 2
    )


@pytest.mark.parametrize(
    "padding",
    [
        pytest.param(f'<div style="display:none">{"some words " * 60_000}</div>', id="hidden"),
        pytest.param("<b></b>" * 11_000, id="empty"),
        pytest.param(" " * 600_000, id="spaces"),
        pytest.param("<style media=print>p{display:none}</style>", id="print"),
    ],
)
def test_padding_before_the_text_leaves_it_visible(padding):
    assert "pills" in Filter.tokens(f"Content-Type: text/html\n\n{padding}<p>cheap pills</p>")


def test_pages_share_one_limit_on_attributes():
    attributes = "".join(f" {number:x}" for number in range(16_000))
    pages = "".join(f"--b\nContent-Type: text/html\n\n<p{attributes}>page{n}\n" for n in range(9))
    tokens = Filter.tokens(f"Content-Type: multipart/mixed; boundary=b\n\n{pages}")
    assert {"page0", "limit:text"} <= set(tokens) and "page3" not in tokens


def test_the_hidden_words_of_good_mail_do_not_help_spam(trained):
    def as_html(mail, hidden=b""):
        head, _, body = mail.partition(b"\n\n")
        return head + b"\nContent-Type: text/html\n\n<p hidden>%b</p>%b" % (hidden, body)

    preview = b"view this newsletter online in your own browser if it looks odd"
    for ham, spam in zip(*(messages(x, 20, start=300) for x in ("ham", "spam")), strict=True):
        trained.learn(as_html(ham, preview), "ham"), trained.learn(as_html(spam), "spam")
    parts = trained.explain(as_html(SPAM, preview))
    assert parts.result == trained.classify(as_html(SPAM)) and parts.result.verdict == "spam"
    total = sum(word.log_odds for word in parts.words) + parts.absent + parts.prior
    assert total == pytest.approx(parts.result.log_odds)


STYLES = """
    color:#fff color:#111 color:#888 color:#b0b0b0 color:rgba(0,0,0,.05) background:#000
    background:#fff background:#888 background:#b8b8b8 background:url(a) font-size:0 font-size:4px
    font-size:16px font-size:50% font-size:2em visibility:hidden visibility:visible display:none
    height:0 height:9px left:0 overflow:hidden position:absolute left:-999px opacity:0 margin:0
""".split()


def is_readable(styles):
    """From the styles of every element on the way down."""
    is_visible, font, colour, background = True, 16, (0, 0, 0, 1), (1, 1, 1, 1)
    for own in map(effects, styles):
        if own.is_gone:
            return False
        is_visible = is_visible if own.is_visible is None else own.is_visible
        font = own.font.pixels(font) if own.font else font
        colour = colour if own.colour is None else own.colour
        background = background if own.background is None else own.background
    return is_visible and font >= 3 and not is_faint(colour, background)


@pytest.mark.parametrize("seed", range(5))
def test_visiting_only_suspects_finds_all_that_is_hidden(seed):
    pick = random.Random(seed)
    for _ in range(100):
        sheet, page, open_styles, wanted = "", "", [], {}
        for number in range(30):
            if open_styles and pick.random() < 0.4:
                page += "</div>"
                open_styles.pop()
            else:
                rule, inline = (";".join(pick.sample(STYLES, pick.randrange(2))) for _ in "ab")
                sheet += f".c{number}{{{rule}}}"
                page += f"<div class=c{number} style='{inline}'>"
                open_styles.append(f"{rule};{inline}")
            page += f" w{number} "
            wanted[f"w{number}"] = is_readable(open_styles)
        seen = render(f"<style>{sheet}</style>{page}")
        found = dict.fromkeys(seen.hidden.split(), False) | dict.fromkeys(
            seen.visible.split(), True
        )
        assert found == wanted, (sheet, page)


@pytest.mark.parametrize("element", ["html", "body", "*"])
def test_a_whole_page_can_be_hidden(element):
    assert "hidden:secret" in html(f"<style>{element}{{display:none}}</style><p>secret")


def test_quotes_keep_their_words_and_links_to_themselves():
    tokens = html(
        "own<span class='gmail_quote x'>ol<b>d</b><a href=//a.example>.</a>"
        "<blockquote type=cite>ol<!-- -->der</blockquote>end</span>"
    )
    assert {"own", "quoted:old", "quoted:older", "quoted:end"} <= set(
        tokens
    ) and "link:example" not in tokens
