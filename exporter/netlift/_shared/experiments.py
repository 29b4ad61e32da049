"""What an experiment is called."""

from hashlib import blake2b


def name_of_salt(salt: str) -> str:
    """A salt may be a secret, so it does not leave the agent."""
    return "salt-" + blake2b(salt.encode(errors="surrogatepass"), digest_size=4).hexdigest()
