"""Which hosts are this machine, and so are reached without a proxy."""

import ipaddress


def is_loopback(host: str) -> bool:
    """0.0.0.0 counts, since servers print it as their address."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
