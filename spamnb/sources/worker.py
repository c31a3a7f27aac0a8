"""What a worker process runs. It ends with its input, so it never outlives the caller."""

import gc
import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import Any, NoReturn


def work() -> NoReturn:
    gc.set_threshold(100_000, 50, 100)  # batches make millions of objects and almost no cycles
    job = pickle.load(sys.stdin.buffer)
    tasks: SimpleQueue[Any] = SimpleQueue()
    answers: SimpleQueue[bytes] = SimpleQueue()

    # Both pipes are served apart from the job, so that neither side waits for the other.
    def take_tasks() -> None:
        try:
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    def give_answers() -> None:
        try:
            while True:
                sys.stdout.buffer.write(answers.get())
                sys.stdout.buffer.flush()
        finally:
            os._exit(0)

    try:
        threading.stack_size(1 << 18)
        for target in (take_tasks, give_answers):
            threading.Thread(target=target).start()
        answer: tuple[Any, Exception | None] = (None, None)  # says that it is ready
        while True:
            answers.put(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            try:
                answer = job(tasks.get()), None
            except Exception as error:
                answer = None, error
    finally:
        os._exit(1)
