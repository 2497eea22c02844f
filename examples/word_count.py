"""A plain script with one hot function: is_common() searches a list, where a set would do.

Run it, and it prints its PID and counts words until it is stopped. It knows nothing of the
profiler.
"""

import collections
import os
import random
import string


def make_words(count: int) -> list[str]:
    return ["".join(random.choices(string.ascii_lowercase, k=3)) for _ in range(count)]


COMMON = make_words(1000)


def is_common(word: str) -> bool:
    return word in COMMON


def count_rare(words: list[str]) -> collections.Counter[str]:
    return collections.Counter(word for word in words if not is_common(word))


def main() -> None:
    print(os.getpid(), flush=True)
    while True:
        count_rare(make_words(1000))


if __name__ == "__main__":
    main()
