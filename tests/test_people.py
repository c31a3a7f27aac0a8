"""A seeded simulation of what people do with their mail, against what `retrain` learns from it.

There are two accounts with several folders each, a rule that files list mail, and an untidy start.
"""

import io
import itertools
import os
import random
import shutil
import time
from dataclasses import dataclass, field

import pytest
from helpers import DAY, maildir, write
from synthetic import message

ROLES = {"Inbox": "ham", "Lists": "ham", "Archive": "ham", "Junk": "spam", "Spam": "spam"}
ROLES |= {"Inbox/.Unsure": "unsure", "Inbox/.Trash": "trash"}
ACCOUNTS = ("home", "work")
MARKS = {"Spam": "Spam", "Ham": "Ham", "Suspect": "Unsure; probability=0.700000", None: None}
KEYWORDS = {"a": "spam", "b": "ham"}
SEEDS = int(os.environ.get("SPAMNB_SEEDS", 12))


@dataclass
class Mail:
    """`decided` is the label of the last decision that a run could see. `places` are roles."""

    account: str
    marks: set = field(default_factory=set)
    places: set = field(default_factory=set)
    decided: str | None = None
    is_seen: bool = False
    is_forgotten: bool = False
    # Moved before any run saw it, so that what is learnt isn't specified.
    is_obscure: bool = False
    deliveries: int = 0
    arrived: float = 0


class Household:
    """Messages are known by number."""

    def __init__(self, spamnb, root, seed, delivery_files, monkeypatch):
        self.spamnb, self.root, self.delivery_files = spamnb, root, delivery_files
        self.chance, self.serial = random.Random(seed), itertools.count()
        self.mails, self.unmounted, self.story = {}, set(), []
        # A message is dealt with once between runs, or the order can't be known.
        self.touched = set()
        self.days, clock = 0, time.time
        monkeypatch.setattr(time, "time", lambda: clock() + self.days * DAY)
        for account, name in itertools.product(ACCOUNTS, ROLES):
            folder = maildir(root / account / name)
            write(folder / "dovecot-keywords", b"0 $Junk\n1 $NotJunk\n")
            write(folder / "cur" / "keepsake:2,S", message("spam", account + name), age_days=99)
        for _ in range(12):
            self.deliver(folder=self.chance.choice(list(ROLES)[:5]), age_days=40)

    def act(self):
        actions = [self.deliver, self.read, self.move, self.retrain] * 4 + [self.wait, self.keyword]
        actions += [self.repeat, self.copy, self.delete, self.remount, self.answer, self.command]
        action = self.chance.choice([*actions, self.forget, self.rename])
        self.story.append((action.__name__, action()))

    def deliver(self, number=None, folder=None, age_days=0):
        number = len(self.mails) if number is None else number
        account = (
            self.mails[number].account if number in self.mails else self.chance.choice(ACCOUNTS)
        )
        mark = None if folder else self.chance.choice(["Spam", "Spam", "Ham", "Suspect", None])
        filed = {"Spam": "Junk", "Suspect": "Inbox/.Unsure"} if self.delivery_files else {}
        folder = folder or ("Lists" if self.chance.random() < 0.2 else filed.get(mark, "Inbox"))
        if account in self.unmounted or number in self.touched:
            return None
        mail = self.mails.setdefault(number, Mail(account))
        self.touched |= {number} if mail.deliveries else set()
        mail.marks.add(mark), mail.places.add(ROLES[folder])
        mail.deliveries, mail.arrived = mail.deliveries + 1, time.time() - age_days * DAY
        name = f"{number}.{next(self.serial)}"
        head = f"X-Spamnb: {MARKS[mark]}\n" if mark else ""
        head += f"Received: from a ([192.0.2.1]) by mx with ESMTP id {name}\n"
        head += self.chance.choice(["", "", "X-Spamnb: Spam\n", "X-Bogosity: Ham\n"])
        file = write(
            self.root / account / folder / "new" / name, head.encode() + self._body(number)
        )
        os.utime(file, (mail.arrived, mail.arrived))
        return file, mark

    def repeat(self):
        return self.deliver(self.chance.choice(list(self.mails)))

    def read(self, flags="S", file=None):
        if not (file := file or self._any_file()):
            return None
        lasting, _, old = file.name.partition(":2,")
        return file.rename(
            file.parent.parent / "cur" / f"{lasting}:2,{''.join(sorted({*old, *flags}))}"
        )

    def rename(self):
        """As a sync tool does."""
        if file := self._untouched_file():
            name = f"{self._number(file)}.{next(self.serial)}:2,{file.name.partition(':2,')[2]}"
            return file.rename(file.parent.parent / "cur" / name)
        return None

    def keyword(self, letters="ab"):
        file, letter = self._untouched_file(), self.chance.choice(letters)
        if not file or letter in file.name.partition(":2,")[2]:
            return None
        mail = self.mails[self._number(file)]
        mail.is_obscure |= not mail.is_seen
        if self._role(file) != "trash":
            self._decide(mail, KEYWORDS.get(letter, "ham"))
        return self.read(letter, file)

    def answer(self):
        return self.keyword("R")

    def move(self, carry=os.rename):
        file, name = self._untouched_file(), self.chance.choice([*list(ROLES)[:5], "Inbox/.Trash"])
        if not file or self._role(file) == "trash":
            return None
        number, flags = self._number(file), file.name.partition(":2,")[2]
        mail, crosses = self.mails[number], ROLES[name] not in (self._role(file), "trash")
        folder = self.root / mail.account / name
        has_twins = sum(self._number(each) == number for each in self._files()) > 1
        if folder == file.parent.parent or (not crosses and carry is not os.rename and has_twins):
            return None  # which of several copies was copied can't be known
        carry(file, target := folder / "cur" / f"{number}.{next(self.serial)}:2,{flags}")
        mail.places.add(ROLES[name])
        is_telling = ROLES[name] == "spam" and mail.marks <= {"Ham", "Suspect"}
        if crosses and (mail.is_seen or is_telling):
            self._decide(mail, ROLES[name])
        mail.is_obscure |= not mail.is_seen and not is_telling
        return file, target

    def copy(self):
        return self.move(shutil.copy2)

    def delete(self):
        if file := self._untouched_file():
            self.mails[self._number(file)].places.add("trash")
            file.unlink()
        return file

    def command(self):
        if (number := self.chance.choice(list(self.mails))) in self.touched:
            return None
        self._decide(self.mails[number], label := self.chance.choice(["spam", "ham"]))
        self.spamnb.learn(self._body(number), label)
        self.touched.add(number)
        return number, label

    def forget(self):
        number = self.chance.choice(list(self.mails))
        if (
            number not in self.touched
            and self.mails[number].is_seen
            and self.spamnb.forget(self._body(number))
        ):
            self.mails[number].is_forgotten = True
            self.touched.add(number)
            return number, "forgotten"
        return None

    def wait(self):
        self.days += self.chance.choice([0, 0, 1, 3])

    def remount(self):
        if self.touched or not all(each.is_seen for each in self.mails.values()):
            return None
        account = self.chance.choice([*self.unmounted] * 5 + list(ACCOUNTS))
        folder, aside = self.root / account, self.root / f"{account} aside"
        if account in self.unmounted:
            shutil.rmtree(folder), aside.rename(folder)
        else:
            folder.rename(aside)
            for name in ROLES:
                maildir(folder / name)
        self.unmounted ^= {account}
        for number, mail in self.mails.items():
            if mail.account == account:
                self.touched.add(number), mail.places.add("trash")
        return account

    def retrain(self):
        self.spamnb.retrain(
            *(
                [self.root / it / name for it in ACCOUNTS for name in ROLES if ROLES[name] == label]
                for label in ("spam", "ham")
            )
        )
        self.touched.clear()
        labels = self.labels()
        for number, mail in self.mails.items():
            mail.is_seen = True
            if not mail.is_obscure:
                assert labels.get(number) in self._allowed(mail), self._story_of(number)

    def labels(self):
        """Each with its origin."""
        self.spamnb.export(text := io.StringIO())
        return {
            int(word[7:]): (words[0], words[3])
            for words in map(str.split, text.getvalue().splitlines())
            for word in words
            if word.startswith("onlyham") and word[7:].isdigit()
        }

    @staticmethod
    def _allowed(mail):
        if mail.is_forgotten:
            return [None]
        if mail.decided:
            return [(mail.decided, "hand")]
        days, (place, *others) = (time.time() - mail.arrived) / DAY, mail.places
        if not others and mail.deliveries == 1:
            if place == "spam" and mail.marks == {None}:
                return [("spam", "folder")]
            if place == "ham" and mail.marks != {"Spam"} and days > 14:
                return [("ham", "folder")]
            if days < 2 or (place == "ham" and mail.marks == {"Spam"}):
                return [None]
        allowed = [None]
        allowed += [("ham", "folder")] if "ham" in mail.places and mail.marks != {"Spam"} else []
        allowed += [("spam", "folder")] if "spam" in mail.places and None in mail.marks else []
        allowed += [("spam", "auto")] if mail.places != {"ham"} and mail.marks != {"Ham"} else []
        return allowed

    @staticmethod
    def _decide(mail, label):
        mail.decided, mail.is_forgotten = label, False

    @staticmethod
    def _body(number):
        return b"From: %d@example.com\nX-Was" % number + message("ham", number)[4:]

    def _files(self):
        return sorted(file for it in ACCOUNTS for file in (self.root / it).glob("**/[0-9]*"))

    def _any_file(self):
        files = sorted(self._files(), key=self._number)
        return self.chance.choice(files[-12:] + files) if files else None

    def _untouched_file(self):
        if not (file := self._any_file()) or self._number(file) in self.touched:
            return None
        self.touched.add(self._number(file))
        return file

    def _role(self, file):
        return ROLES["/".join(file.relative_to(self.root).parts[1:-2])]

    @staticmethod
    def _number(file):
        return int(file.name.partition(".")[0])

    def _story_of(self, number):
        lines = [f"{name} {detail}".replace(str(self.root), "") for name, detail in self.story]
        marks = (f"/{number}.", f"({number}, ", "retrain", "remount h", "remount w")
        told = [line for line in lines if any(mark in line for mark in marks)]
        return "\n".join([str(self.mails[number]), *(line for line, _ in itertools.groupby(told))])


@pytest.mark.parametrize("delivery_files", [True, False])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_labels_follow_decisions_and_then_presumptions(
    spamnb, tmp_path, monkeypatch, seed, delivery_files
):
    household = Household(spamnb, tmp_path / "mail", seed, delivery_files, monkeypatch)
    household.retrain()
    for _ in range(300):
        household.act()
    household.retrain()
    assert sum(bool(each.decided) for each in household.mails.values()) > 5
    assert spamnb.check() == []
