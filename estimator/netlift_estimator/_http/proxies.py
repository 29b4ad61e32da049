"""Which proxy a request goes through, by HTTP_PROXY, HTTPS_PROXY and NO_PROXY."""

import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network

from urllib3.util import parse_url

from netlift_estimator._http.addresses import http_url


def proxy_for(url: str) -> str | None:
    """Never one for this machine: a proxy would reach its own loopback, and see the token on the way."""
    target = parse_url(url)
    host = (target.host or "").strip("[]").removesuffix(".")
    proxies = urllib.request.getproxies_environment()
    proxy = proxies.get(target.scheme or "", "").strip()
    if not proxy or _is_local(host) or _is_in_network(host, proxies.get("no", "")):
        return None
    port = target.port or (443 if target.scheme == "https" else 80)
    if urllib.request.proxy_bypass_environment(f"{host}:{port}", proxies):  # type: ignore[attr-defined]
        return None
    return http_url(proxy if "://" in proxy else f"http://{proxy}", _variable(url), "http://HOST:3128")


def proxy_hint(url: str) -> str:
    """For the end of an error, since a proxy's own refusal looks like the server's."""
    if proxy_for(url) is None:
        return ""
    return f" The request went to the proxy in {_variable(url)}. To go direct, add the host to NO_PROXY."


def _variable(url: str) -> str:
    return f"{parse_url(url).scheme}_proxy".upper()


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _is_in_network(host: str, exceptions: str) -> bool:
    """The standard library knows names only, and clusters list ranges such as 10.0.0.0/8."""
    for entry in exceptions.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return False
