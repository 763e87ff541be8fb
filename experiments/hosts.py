"""Connects the processes of a run on several hosts."""

import ipaddress
import socket
import sys

import jax

from gaitjax.errors import InputError, require

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def _addresses(host: str) -> list[Address]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [ipaddress.ip_address(place[0]) for *_, place in found]


def _outward(addresses: list[Address]) -> list[Address]:
    return [a for a in addresses if not (a.is_loopback or (a.version == 6 and a.is_link_local))]


def _listening_address(host: str) -> Address:
    """Loopback only where it is asked for. Debian maps a machine's own name to it."""
    addresses = _addresses(host)
    require(addresses, f"--coordinator names the host {host!r}, which this machine cannot find")
    as_given = host.lower() in ("localhost", *map(str, addresses))
    if usable := addresses if as_given else _outward(addresses):
        return min(usable, key=lambda address: address.version)
    raise InputError(
        f"this machine takes {host} for {addresses[0]}, which no other host can reach; give every "
        "process --coordinator=ADDRESS:PORT with the network address of process 0's host, or "
        "with 127.0.0.1 if all run on one machine"
    )


def join_hosts(coordinator: str | None, processes: int, process: int) -> None:
    """Connects this process to the others. The coordinator listens on one address alone."""
    require(0 <= process < processes, f"--process must be in 0..{processes - 1}, not {process}")
    if coordinator is None:
        require(processes == 1, "several --processes need --coordinator=HOST:PORT")
        return
    host, _, port = coordinator.rpartition(":")
    require(host and port.isdecimal() and 0 < int(port) < 2**16, "--coordinator must be HOST:PORT")
    address = _listening_address(host.strip("[]"))
    bound = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    jax.distributed.initialize(
        bound if address.is_loopback else coordinator,
        processes,
        process,
        coordinator_bind_address=bound,
        cluster_detection_method="deactivate",
    )
    if not address.is_loopback and jax.default_backend() == "cpu":
        name = socket.gethostname()
        if not _outward(_addresses(name)):
            print(
                f"Warning: CPUs exchange results under this machine's name, {name}, which has no "
                "network address here; if other hosts cannot connect, give it one in /etc/hosts",
                file=sys.stderr,
            )
