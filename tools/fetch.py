"""Downloads a public web address, within limits, and never from the user's own network."""

import asyncio
import ipaddress
import socket
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

import httpx

from tools.hosts import is_loopback

MAX_BYTES = 20 * 2**20
SECONDS = 30
MAX_REDIRECTS = 5
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Teamwright)", "Accept-Encoding": "gzip"}
NAT64 = ipaddress.ip_network("64:ff9b::/96")


class FetchError(ValueError):
    """Says why, in words for the agent."""


@dataclass(frozen=True)
class Download:
    url: str
    media_type: str
    encoding: str
    content: bytes


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or wrapped or ip
    return ip.is_global and not ip.is_multicast


async def fetch(address: str, private_hosts: Collection[str] = ()) -> Download:
    """`private_hosts` are the exceptions that the user made: `host`, `host:port` or `*`."""
    try:
        async with asyncio.timeout(SECONDS):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                outcome = await _get(url, private_hosts)
                if isinstance(outcome, Download):
                    return outcome
                url = outcome
    except TimeoutError:
        raise FetchError(f"The page did not arrive within {SECONDS} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, zlib.error) as error:
        raise FetchError(f"The page cannot be fetched: {str(error) or type(error).__name__}") from None
    raise FetchError(f"The address redirects more than {MAX_REDIRECTS} times.")


async def _get(url: httpx.URL, private_hosts: Collection[str]) -> Download | httpx.URL:
    """The page, or where it redirects to."""
    if url.scheme not in ("http", "https") or not url.host:
        raise FetchError("Only http:// and https:// addresses can be fetched.")
    host = url.raw_host.decode()
    addresses = [] if {"*", url.host, url.netloc.decode()} & {*private_hosts} else await _public_addresses(host)
    client, proxied = await asyncio.to_thread(_client, url)
    # To the address that was checked: a second look-up could be answered differently. A proxy does its own.
    target = url.copy_with(host=addresses[0]) if addresses and not proxied else url
    headers = HEADERS | {"Host": url.netloc.decode()}
    async with client, client.stream("GET", target, headers=headers, extensions={"sni_hostname": host}) as response:
        if response.has_redirect_location:
            return url.join(response.headers["Location"])
        if not response.is_success:
            raise FetchError(f"The server answered with HTTP {response.status_code}.")
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        return Download(str(url), media_type, response.charset_encoding or "", await _body(response))


async def _public_addresses(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_public, addresses)):
        raise FetchError(f"{host} is a private address. The user can allow it with TEAMWRIGHT_ALLOW_PRIVATE.")
    return addresses


def _client(url: httpx.URL) -> tuple[httpx.AsyncClient, bool]:
    proxies = getproxies()
    direct = is_loopback(url.host) or proxy_bypass(url.host)
    proxy = None if direct else proxies.get(url.scheme) or proxies.get("all")
    transport = httpx.AsyncHTTPTransport(proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"))
    return httpx.AsyncClient(transport=transport, timeout=None), bool(proxy)


async def _body(response: httpx.Response) -> bytes:
    """Unpacked here, since the client would unpack a small download to any size."""
    unpacker = zlib.decompressobj(wbits=47) if response.headers.get("Content-Encoding") == "gzip" else None
    body = bytearray()
    async for part in response.aiter_raw():
        body += unpacker.decompress(part, MAX_BYTES + 1) if unpacker else part
        if len(body) > MAX_BYTES:
            raise FetchError(f"The page is over the limit of {MAX_BYTES // 2**20} MB.")
    return bytes(body)
