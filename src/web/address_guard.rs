//! Tells addresses on the public internet from all others. It only judges, and never looks up or connects.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Host;

/// The IPv4 networks that are not public, each with the length of its prefix.
const PRIVATE_V4: [(Ipv4Addr, u32); 15] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),        // "This network", which reaches the machine itself
    (Ipv4Addr::new(10, 0, 0, 0), 8),       // Private
    (Ipv4Addr::new(100, 64, 0, 0), 10),    // Carrier-grade NAT, and many VPNs
    (Ipv4Addr::new(127, 0, 0, 0), 8),      // Loopback
    (Ipv4Addr::new(168, 63, 129, 16), 32), // Azure's host agent, which only looks public
    (Ipv4Addr::new(169, 254, 0, 0), 16),   // Link-local, with most clouds' metadata
    (Ipv4Addr::new(172, 16, 0, 0), 12),    // Private
    (Ipv4Addr::new(192, 0, 0, 0), 24),     // Protocol assignments
    (Ipv4Addr::new(192, 0, 2, 0), 24),     // Documentation
    (Ipv4Addr::new(192, 88, 99, 0), 24),   // 6to4 relays
    (Ipv4Addr::new(192, 168, 0, 0), 16),   // Private
    (Ipv4Addr::new(198, 18, 0, 0), 15),    // Benchmarking
    (Ipv4Addr::new(198, 51, 100, 0), 24),  // Documentation
    (Ipv4Addr::new(203, 0, 113, 0), 24),   // Documentation
    (Ipv4Addr::new(224, 0, 0, 0), 3),      // Multicast, reserved and broadcast
];

/// Only global unicast can be public. That rules out loopback, link-local, unique-local and IPv4-mapped addresses.
const GLOBAL_UNICAST: (Ipv6Addr, u32) = (Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);
/// The parts of global unicast that are not public.
const PRIVATE_V6: [(Ipv6Addr, u32); 4] = [
    (Ipv6Addr::new(0x2001, 0, 0, 0, 0, 0, 0, 0), 23), // Protocol assignments, with Teredo
    (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0), 32), // Documentation
    (Ipv6Addr::new(0x2002, 0, 0, 0, 0, 0, 0, 0), 16), // 6to4, which can wrap any IPv4 address
    (Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0), 20), // Documentation
];
/// A network without IPv4 reaches it through this prefix, with the IPv4 address in the last 32 bits.
const NAT64: (Ipv6Addr, u32) = (Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_in =
                |(network, prefix): (Ipv4Addr, u32)| (address.to_bits() ^ network.to_bits()).leading_zeros() >= prefix;
            !PRIVATE_V4.into_iter().any(is_in)
        }
        IpAddr::V6(address) => {
            let is_in =
                |(network, prefix): (Ipv6Addr, u32)| (address.to_bits() ^ network.to_bits()).leading_zeros() >= prefix;
            if is_in(NAT64) {
                return is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into());
            }
            is_in(GLOBAL_UNICAST) && !PRIVATE_V6.into_iter().any(is_in)
        }
    }
}

/// Returns whether a host is known not to be public without a look-up.
pub fn is_private_host(host: &Host) -> bool {
    match host {
        Host::Ipv4(address) => !is_public((*address).into()),
        Host::Ipv6(address) => !is_public((*address).into()),
        Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// Returns those of a host's addresses that allowing the host does not allow, so that each needs its own yes.
pub fn unexpected_addresses(host: &Host, addresses: &[IpAddr]) -> Vec<IpAddr> {
    let is_expected = |address: &IpAddr| match host {
        Host::Ipv4(own) => address == own,
        Host::Ipv6(own) => address == own,
        Host::Domain(_) if is_private_host(host) => address.is_loopback(),
        Host::Domain(_) => is_public(*address),
    };
    addresses.iter().copied().filter(|address| !is_expected(address)).collect()
}
