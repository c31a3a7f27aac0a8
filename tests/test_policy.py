"""What single events and sets of copies mean, where folders can't easily be made to show it."""

from spamnb.engine.labels import Label
from spamnb.jobs.follow.events import Event, event_of
from spamnb.jobs.follow.policy import Presumption, decision, presumption
from spamnb.sources.flags import OWN_KEYWORDS, Flags
from spamnb.store.sightings import Copy, Role

NOW = 500
INBOX = Copy(1, b"a", Role.HAM, trace=7, arrived=100, came=90)
JUNK = Copy(2, b"b", Role.SPAM, trace=7, arrived=100, came=200)
SAYS_JUNK, SAYS_NOT_JUNK = Flags(junk=True).packed(), Flags(not_junk=True).packed()


def presumed(*copies):
    return presumption(copies, lambda: False)


def test_a_keyword_that_was_there_from_the_start_has_no_time():
    old = JUNK._replace(flags=SAYS_JUNK, came=0)
    assert decision(Event("delivered", old), NOW) == Label(True, "hand", 0)
    backlog = old._replace(is_backlog=True)
    assert decision(Event("flagged", old, backlog), NOW) == Label(True, "hand", 0)


def test_spamnbs_own_move_is_no_decision():
    assert decision(Event("moved", JUNK, INBOX), NOW) == Label(True, "hand", NOW)
    for where in OWN_KEYWORDS:
        filed = JUNK._replace(flags=Flags(filed_by_us=where).packed())
        assert decision(Event("moved", filed, INBOX), NOW) is None


def test_copies_that_a_rule_may_have_filed_together_are_no_decision():
    assert decision(Event("copied", JUNK, INBOX), NOW) == Label(True, "hand", NOW)
    assert decision(Event("copied", JUNK._replace(came=90), INBOX), NOW) is None


def test_a_keyword_against_its_folder_decides_only_where_delivery_put_the_message():
    marked = INBOX._replace(flags=SAYS_JUNK)
    assert decision(Event("delivered", marked), NOW) is None
    delivered = marked._replace(mark="passed")
    assert decision(Event("delivered", delivered), NOW) == Label(True, "hand", NOW)


def test_a_copy_in_a_newly_followed_folder_has_no_origin():
    old = JUNK._replace(came=0)
    assert event_of(old, [INBOX], []) == Event("delivered", old)


def test_a_copy_in_junk_outweighs_one_that_delivery_put_in_the_inbox():
    assert presumed(INBOX, JUNK).label == Label(False, "folder")
    assert presumed(INBOX._replace(mark="passed"), JUNK).label == Label(True, "folder")


def test_keywords_outweigh_the_folder():
    assert presumed(INBOX._replace(flags=SAYS_JUNK)) == Presumption(Label(True, "folder"))
    assert presumed(JUNK._replace(flags=SAYS_NOT_JUNK)) is None


def test_answered_mail_does_not_wait():
    answered = INBOX._replace(flags=Flags(answered=True).packed())
    assert presumed(answered).due == INBOX.arrived < presumed(INBOX).due
