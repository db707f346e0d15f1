"""Announcing the service by zeroconf, so that Home Assistant offers to add it."""

import contextlib
import re
import socket
from collections.abc import AsyncIterator
from ipaddress import ip_address
from pathlib import Path

from earwitness.errors import EarwitnessError
from earwitness.service.wyoming.wire import Address

SERVICE_TYPE = "_wyoming._tcp.local."
_ROUTES = Path("/proc/net/route")
# Interfaces that lead to containers, virtual machines and tunnels, not to the home's network.
_PRIVATE_NETWORK = re.compile(
    "docker|br-|veth|hassio|podman|cni|flannel|virbr|lx[cd]|vbox|vmnet|tun|tap|wg|tail|zt"
)


def _default_routes() -> set[str]:
    """The interfaces that have a gateway."""
    try:
        return {line.split()[0] for line in _ROUTES.read_text().splitlines() if line.split()[1] == "0" * 8}
    except OSError:
        return set()


def _reachable_at(address: Address) -> list[str]:
    """Where other machines can best reach a service that is bound to `address`, if anywhere."""
    import ifaddr

    if address.path:
        return []
    bound, routed = ip_address(socket.getaddrinfo(address.host, address.port)[0][4][0]), _default_routes()
    if not bound.is_unspecified:
        return [] if bound.is_loopback else [str(bound)]
    ranked = [
        (bool(_PRIVATE_NETWORK.match(card.name)), ip.is_link_local, card.name not in routed, str(ip))
        for card in ifaddr.get_adapters()
        for ip in (ip_address(each.ip if isinstance(each.ip, str) else each.ip[0]) for each in card.ips)
        if ip.version == bound.version and not ip.is_loopback
    ]
    # Home Assistant tries only one address, and DNS records have no order, so the others are left out.
    return [min(ranked, key=lambda each: each[:3])[3]] if ranked else []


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
