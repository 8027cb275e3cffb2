"""Seeds and names that depend only on what they are for, and never on what ran before."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """Return a 63-bit seed for the stream that `parts` name, such as `(seed, "batch", rank, step)`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


def hash_of(identity: object) -> str:
    """Return 32 hex digits that stand for plain data."""
    return hashlib.blake2b(repr(identity).encode(), digest_size=16).hexdigest()
