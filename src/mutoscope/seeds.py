"""Seeds that depend only on what they are for, so that nothing random depends on what ran before."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed for the stream that `parts` name, such as `(seed, "batch", rank, step)`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1
