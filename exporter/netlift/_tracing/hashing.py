"""Random draws that are the same in every process."""

from hashlib import blake2b


def draw(*parts: str) -> float:
    """A number strictly between 0 and 1, uniform and independent for distinct `parts`.

    Running sessions depend on these exact values: a change would move them between arms.
    """
    text = "".join(f"{len(part)}:{part}" for part in parts).encode(errors="surrogatepass")
    bits = int.from_bytes(blake2b(text, digest_size=8, person=b"netlift").digest()) >> 12
    return (bits + 0.5) / 2**52


def is_sampled(session_id: str, rate: float) -> bool:
    """Whether this session is among the share `rate` that is traced."""
    return rate == 1 or draw("sample", session_id) < rate
