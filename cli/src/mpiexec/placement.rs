//! Which host each rank runs on.

use super::hosts::Host;
use std::collections::HashSet;

/// How ranks are dealt to hosts.
#[derive(Clone, Copy, Default)]
pub struct Mapping {
    /// So many on each host, whatever its slots.
    pub per_node: Option<usize>,
    /// One to each host in turn, and not host by host.
    pub round_robin: bool,
}

impl Mapping {
    /// How many ranks fill `hosts`.
    pub fn capacity(self, hosts: &[Host]) -> usize {
        self.slots(hosts).iter().map(|(_, slots)| slots).sum()
    }

    /// The hosts of `size` ranks. Once all slots are taken, they are dealt out again.
    pub fn place(self, hosts: &[Host], size: usize) -> Vec<&str> {
        let mut slots = self.slots(hosts);
        // Where nothing says how many ranks a host takes, each takes an equal run of them.
        let says_nothing = self.per_node.is_none() && hosts.iter().all(|it| it.slots.is_none());
        if says_nothing && distinct(hosts).count() == hosts.len() {
            for (index, (_, count)) in slots.iter_mut().enumerate() {
                *count = (size + hosts.len() - 1 - index) / hosts.len();
            }
        }
        let seats =
            slots.iter().flat_map(|&(name, count)| (0..count).map(move |seat| (seat, name)));
        if !self.round_robin {
            return seats.cycle().take(size).map(|(_, name)| name).collect();
        }
        // A host that is listed several times has one turn in each round all the same.
        let mut taken = std::collections::HashMap::<_, usize>::new();
        let mut seats = Vec::from_iter(seats.filter(|&(seat, _)| seat < size).map(|(_, name)| {
            (*taken.entry(name).and_modify(|round| *round += 1).or_default(), name)
        }));
        seats.sort_by_key(|&(round, _)| round);
        seats.iter().cycle().take(size).map(|&(_, name)| name).collect()
    }

    fn slots(self, hosts: &[Host]) -> Vec<(&str, usize)> {
        match self.per_node {
            Some(count) => distinct(hosts).map(|name| (name, count)).collect(),
            None => hosts.iter().map(|host| (&*host.name, host.slots.unwrap_or(1))).collect(),
        }
    }
}

fn distinct(hosts: &[Host]) -> impl Iterator<Item = &str> {
    let mut seen = HashSet::new();
    hosts.iter().map(|host| &*host.name).filter(move |name| seen.insert(*name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mpiexec::hosts::parse_list;

    #[test]
    fn ranks_fill_the_slots_in_order() {
        for (list, per_node, round_robin, size, expected) in [
            ("a:2,b:3", None, false, 4, "aabb"),
            ("a:2,b", None, false, 7, "aabaaba"),
            ("a,b,c", None, false, 7, "aaabbcc"),
            ("a,b,c", None, false, 2, "ab"),
            ("a,a,b,b", None, false, 4, "aabb"),
            ("a,b,a,b", None, false, 4, "abab"),
            ("a,a,a,b:9", Some(2), false, 5, "aabba"),
            ("a,b", None, true, 5, "ababa"),
            ("a:3,b:1", None, true, 4, "abaa"),
            ("a,a,b,b", None, true, 4, "abab"),
        ] {
            let (hosts, mapping) = (parse_list(list).unwrap(), Mapping { per_node, round_robin });
            assert_eq!(mapping.place(&hosts, size).concat(), expected, "{list}");
        }
    }
}
