//! Which entries of a port's GID and partition tables to use.

use std::fmt;
use std::net::Ipv6Addr;

/// The protocol of a GID, best first. RoCE v1 cannot cross a router.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GidKind {
    InfiniBand,
    RoceV2,
    RoceV1,
}

/// An entry of a GID table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gid {
    pub index: u8,
    pub kind: GidKind,
    pub address: Ipv6Addr,
}

impl Gid {
    /// What sorts a node's ports by their networks, whatever their devices are called: an IPv4
    /// address, or else the subnet's prefix. A port that has only a link-local one comes last.
    pub fn network(&self) -> (bool, u64) {
        match self.address.to_ipv4_mapped() {
            Some(ipv4) => (ipv4.is_link_local(), ipv4.to_bits().into()),
            None => (self.address.is_unicast_link_local(), (self.address.to_bits() >> 64) as u64),
        }
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            GidKind::InfiniBand => "InfiniBand",
            GidKind::RoceV2 => "RoCE v2",
            GidKind::RoceV1 => "RoCE v1",
        };
        write!(f, "{} ({kind}, {})", self.index, self.address.to_canonical())
    }
}

/// The entry at `wanted`, or else the one likeliest to reach other nodes: on InfiniBand the first,
/// and on RoCE v2 before v1, routable before link-local, and IPv4 before IPv6.
pub(super) fn gid(table: &[Gid], wanted: Option<u8>) -> Option<Gid> {
    let drawbacks = |gid: &&Gid| {
        let (link_local, ipv6) = match gid.address.to_ipv4_mapped() {
            _ if gid.kind == GidKind::InfiniBand => (false, false),
            Some(ipv4) => (ipv4.is_link_local(), false),
            None => (gid.address.is_unicast_link_local(), true),
        };
        (gid.kind, link_local, ipv6, gid.index)
    };
    let allowed = |gid: &&Gid| wanted.is_none_or(|index| gid.index == index);
    table.iter().filter(allowed).min_by_key(drawbacks).copied()
}

/// The bit of a P_Key that marks a full member. Two limited members cannot talk to each other.
const FULL_MEMBER: u16 = 0x8000;

/// The partition that a P_Key names. Zero is none.
pub(super) fn partition(pkey: u16) -> u16 {
    pkey & !FULL_MEMBER
}

/// The index of the first key of the `wanted` partition, or of any, preferring full membership.
pub(super) fn pkey_index(table: &[u16], wanted: Option<u16>) -> Option<u16> {
    let allowed = |pkey| {
        partition(pkey) != 0 && wanted.is_none_or(|wanted| partition(wanted) == partition(pkey))
    };
    let entries = table.iter().zip(0..).filter(|&(&pkey, _)| allowed(pkey));
    entries.min_by_key(|&(pkey, _)| pkey & FULL_MEMBER == 0).map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    use super::GidKind::{InfiniBand, RoceV1, RoceV2};
    use super::*;

    fn table(entries: &[(GidKind, &str)]) -> Vec<Gid> {
        let entry = |(&(kind, address), index): (&(_, &str), _)| Gid {
            index,
            kind,
            address: address.parse().unwrap(),
        };
        entries.iter().zip(0..).map(entry).collect()
    }

    #[test]
    fn the_best_gid_wins_wherever_it_stands() {
        let best_first = [
            (RoceV2, "::ffff:192.0.2.1"),
            (RoceV2, "2001:db8::1"),
            (RoceV2, "::ffff:169.254.0.1"),
            (RoceV2, "fe80::1"),
            (RoceV1, "::ffff:192.0.2.1"),
            (RoceV1, "fe80::1"),
        ];
        for seed in 0..60 {
            let mut entries = best_first[seed % 6..].to_vec();
            let best = entries[0];
            fastrand::Rng::with_seed(seed as u64).shuffle(&mut entries);
            assert_eq!(entries[usize::from(gid(&table(&entries), None).unwrap().index)], best);
        }
    }

    #[test]
    fn the_users_index_wins_if_it_exists() {
        let (local, ipv4) = ("fe80::1", "::ffff:192.0.2.1");
        let table = table(&[(RoceV1, local), (RoceV2, local), (RoceV1, ipv4), (RoceV2, ipv4)]);
        assert_eq!(gid(&table, None).unwrap().to_string(), "3 (RoCE v2, 192.0.2.1)");
        assert_eq!(gid(&table, Some(0)), Some(table[0]));
        assert_eq!(gid(&table, Some(4)), None);
        assert_eq!(gid(&[], None), None);
    }

    #[test]
    fn infiniband_uses_its_first_gid() {
        let table = table(&[(InfiniBand, "fe80::1"), (InfiniBand, "fec0::2")]);
        assert_eq!(gid(&table, None), Some(table[0]));
    }

    #[test]
    fn ports_sort_by_their_networks_and_not_by_their_own_numbers() {
        let network = |address| table(&[(RoceV2, address)])[0].network();
        assert!(network("::ffff:10.0.0.9") < network("::ffff:10.1.0.1"));
        assert!(network("::ffff:10.1.0.1") < network("fe80::1"));
        assert!(network("fe80::9") < network("fe80:0:0:1::1"));
        assert_eq!(network("fe80::9"), network("fe80::1"));
    }

    #[test]
    fn a_partition_is_joined_as_a_full_member_where_possible() {
        let table = [0x7fff, 0x8000, 0x0005, 0x8003, 0x8005, 0];
        assert_eq!(pkey_index(&table, None), Some(3));
        assert_eq!(pkey_index(&table, Some(0x0005)), Some(4));
        assert_eq!(pkey_index(&table, Some(0xffff)), Some(0));
        assert_eq!(pkey_index(&table, Some(0x8004)), None);
        assert_eq!(pkey_index(&[0, 0x8000], None), None);
    }
}
