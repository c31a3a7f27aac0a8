"""A seeded simulation of what people do with their mail, against what `retrain` learns from it."""

import io
import itertools
import os
import random
import shutil
import time

import pytest
from helpers import maildir, write
from synthetic import message

FOLDERS = {"Inbox": "ham", "Archive": "ham", "Junk": "spam"}
SEEDS = int(os.environ.get("SPAMNB_SEEDS", 12))


class Household:
    """Messages are known by number. `decided` holds the label of the last decision on each."""

    def __init__(self, spamnb, root, seed, delivery_files):
        self.spamnb, self.root, self.delivery_files = spamnb, root, delivery_files
        self.chance, self.serial = random.Random(seed), itertools.count()
        self.marks, self.decided, self.unmounted = {}, {}, set()
        # A message is moved, repeated or remounted once between runs, or the order can't be known.
        self.unseen = set()
        self.story = []
        for name, label in FOLDERS.items():
            write(maildir(root / name) / "cur" / "keepsake:2,S", message(label, name), age_days=99)

    def act(self):
        actions = [self.deliver, self.read, self.move] * 3 + [self.retrain] * 4
        actions += [self.repeat, self.copy, self.delete, self.remount, self.tag, self.command]
        action = self.chance.choice(actions)
        self.story.append((action.__name__, action()))

    def deliver(self, number=None):
        number = len(self.marks) if number is None else number
        verdict = self.chance.choice(["Spam", "Spam", "Ham", "Unsure"])
        folder = "Junk" if verdict == "Spam" and self.delivery_files else "Inbox"
        if folder in self.unmounted or number in self.unseen:
            return None
        if number in self.marks:
            self.unseen.add(number)
        self.marks.setdefault(number, set()).add(verdict)
        name = f"{number}.{next(self.serial)}"
        head = f"X-Spamnb: {verdict}\nReceived: from a ([192.0.2.1]) by mx with ESMTP id {name}\n"
        head += self.chance.choice(["", "", "X-Spamnb: Spam\n", "X-Bogosity: Ham\n"])
        mail = head.encode() + message("ham", number)
        return write(self.root / folder / "new" / name, mail, self.chance.choice([0, 3])), verdict

    def repeat(self):
        return self.marks and self.deliver(self.chance.choice(list(self.marks)))

    def read(self, flags="S"):
        if not (file := self._any_file()):
            return None
        lasting, _, old = file.name.partition(":2,")
        name = f"{lasting}:2,{''.join(sorted({*old, *flags}))}"
        return file.rename(file.parent.parent / "cur" / name)

    def tag(self):
        return self.read("F")

    def move(self, carry=os.rename):
        file, folder = self._any_file(), self.chance.choice(list(FOLDERS))
        if not file or folder in self.unmounted or folder == file.parent.parent.name:
            return None
        number, flags = self._number(file), file.name.partition(":2,")[2]
        crosses = FOLDERS[folder] != FOLDERS[file.parent.parent.name]
        others = [each for each in self._files(everywhere=True) if self._number(each) == number]
        if number in self.unseen or (not crosses and carry is not os.rename and len(others) > 1):
            return None  # which of several copies was copied can't be known
        target = self.root / folder / "cur" / f"{number}.{next(self.serial)}:2,{flags}"
        carry(file, target)
        self.unseen.add(number)
        if crosses:
            self.decided[number] = FOLDERS[folder]
        return file, target

    def copy(self):
        return self.move(shutil.copy2)

    def delete(self):
        if (file := self._any_file()) and self._number(file) not in self.unseen:
            file.unlink()
            self.unseen.add(self._number(file))
        return file

    def command(self):
        if not self.marks or (number := self.chance.choice(list(self.marks))) in self.unseen:
            return None
        self.decided[number] = label = self.chance.choice(["spam", "ham"])
        self.spamnb.learn(message("ham", number), label)
        self.unseen.add(number)
        return number, label

    def remount(self):
        if self.unseen:
            return None
        name = self.chance.choice([*self.unmounted] * 5 + list(FOLDERS))
        folder, aside = self.root / name, self.root / f"{name} aside"
        if name in self.unmounted:
            shutil.rmtree(folder), aside.rename(folder)
        else:
            folder.rename(aside), self.chance.choice([maildir, os.mkdir])(folder)
        self.unmounted ^= {name}
        self.unseen.update(map(self._number, self.root.glob(f"{name}*/*/[0-9]*")))
        return name

    def retrain(self):
        time.sleep(0.005)  # file times come from a coarse clock
        self.spamnb.retrain(self.root / "Junk", [self.root / "Inbox", self.root / "Archive"])
        self.unseen.clear()
        for number, label in self.labels().items():
            if number in self.decided:
                assert label == self.decided[number], self._story_of(number)
            elif self.marks[number] == {"Spam"}:
                assert label == "spam", self._story_of(number)
            elif "Spam" not in self.marks[number]:
                assert label == "ham", self._story_of(number)

    def labels(self):
        self.spamnb.export(text := io.StringIO())
        return {
            int(word[7:]): line.split()[0]
            for line in text.getvalue().splitlines()
            for word in line.split()
            if word.startswith("onlyham") and word[7:].isdigit()
        }

    def _files(self, everywhere=False):
        found = sorted(self.root.glob("*/*/[0-9]*"))
        return [file for file in found if everywhere or file.parent.parent.name in FOLDERS]

    def _any_file(self):
        files = self._files()
        return self.chance.choice(files[-12:] + files) if files else None

    @staticmethod
    def _number(file):
        return int(file.name.partition(".")[0])

    def _story_of(self, number):
        lines = [f"{name} {detail}".replace(str(self.root), "") for name, detail in self.story]
        marks = (f"/{number}.", f"({number}, ", "retrain", "remount I", "remount J", "remount A")
        told = [line for line in lines if any(mark in line for mark in marks)]
        return "\n".join(line for line, _ in itertools.groupby(told))


@pytest.mark.parametrize("delivery_files", [True, False])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_label_contradicts_the_last_decision(spamnb, tmp_path, seed, delivery_files):
    household = Household(spamnb, tmp_path / "mail", seed, delivery_files)
    household.retrain()
    for _ in range(250):
        household.act()
    household.retrain()
    learnt = household.decided.keys() & household.labels().keys()
    assert len(learnt) >= 0.6 * len(household.decided) > 0
    assert spamnb.check() == []
