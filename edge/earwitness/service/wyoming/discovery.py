"""Announcing the service by zeroconf, so that Home Assistant offers to add it."""

import contextlib
import socket
from collections.abc import AsyncIterator
from ipaddress import ip_address

from earwitness.errors import EarwitnessError
from earwitness.service.wyoming.wire import Address

SERVICE_TYPE = "_wyoming._tcp.local."


def _reachable_at(address: Address) -> list[str]:
    """The IP addresses on which other machines can reach a service that is bound to `address`."""
    import ifaddr

    if address.path:
        return []
    bound = ip_address(socket.getaddrinfo(address.host, address.port)[0][4][0])
    own = (ip.ip if isinstance(ip.ip, str) else ip.ip[0] for card in ifaddr.get_adapters() for ip in card.ips)
    candidates = map(ip_address, own) if bound.is_unspecified else [bound]
    return [str(ip) for ip in candidates if ip.version == bound.version and not ip.is_loopback]


@contextlib.asynccontextmanager
async def announced(address: Address) -> AsyncIterator[None]:
    """Be discoverable for the length of the block."""
    try:
        from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf
    except ImportError as error:
        raise EarwitnessError("--zeroconf needs its extra: pip install '.[zeroconf]'") from error
    if not (addresses := _reachable_at(address)):
        raise EarwitnessError(f"no other machine can reach {address}, so --zeroconf has nothing to announce")
    name = f"earwitness-{socket.gethostname().partition('.')[0][:40]}-{address.port}"
    service = AsyncServiceInfo(
        SERVICE_TYPE,
        f"{name}.{SERVICE_TYPE}",
        address.port,
        parsed_addresses=addresses,
        server=f"{name}.local.",
    )
    async with AsyncZeroconf(interfaces=addresses) as zeroconf:
        await zeroconf.async_register_service(service, allow_name_change=True)
        yield
