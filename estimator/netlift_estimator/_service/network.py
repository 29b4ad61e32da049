"""The address that the service listens on, and its sockets."""

import errno
import os
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from netlift_estimator._model.errors import InputError

Address = IPv4Address | IPv6Address

_FILES_WANTED = 65_536


def listening_address(host: str) -> Address:
    """One address for all three ports."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--host: {host!r} is not an address or a known name. Try 127.0.0.1.") from None
    return min((ip_address(entry[4][0]) for entry in found), key=lambda each: each.version)


def listen(address: Address, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        return socket.create_server((str(address), port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise port_in_use(address, port, flag) from None
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(
            f"Cannot listen on {authority(address, port)}: {reason}. Check --host and {flag}."
        ) from None


def open_file_limit() -> int:
    """The ports take shares of it, and leave the rest to the store. It is first raised as far as allowed."""
    # Windows has no such module, and runs the other commands.
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    # macOS can refuse less than the hard limit.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return wanted
    return soft


def port_in_use(address: Address, port: int, flag: str) -> InputError:
    return InputError(
        f"Port {port} on {address} is in use. Stop the program that has it, or choose another with {flag}."
    )


def authority(address: Address, port: int) -> str:
    return f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"


def local_url(address: Address, port: int, *, secure: bool = False) -> str:
    """Where a client on this machine reaches the port."""
    if address.is_unspecified:
        address = ip_address("127.0.0.1" if address.version == 4 else "::1")
    return f"{'https' if secure else 'http'}://{authority(address, port)}"
