"""Property tests are seeded and quick. With `FUZZ=100`, each tries 100 times as many new examples."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

FUZZ = int(os.environ.get("FUZZ", "0"))

settings.register_profile(
    "ours",
    derandomize=not FUZZ,
    deadline=None,
    database=None,
    max_examples=100 * (FUZZ or 1),
    print_blob=True,
)
settings.load_profile("ours")


def examples(count):
    return settings(max_examples=count * (FUZZ or 1))


def at_random(count):
    """Gives the test `random`, a generator. For long inputs that is many times quicker than strategies."""
    return lambda test: examples(count)(given(random=st.randoms(use_true_random=True))(test))
