//! Which of a provider's NICs a rank takes.

use super::library::text;
use super::sys::{FI_BUS_PCI, fi_info, fi_pci_attr};
use crate::job::topology::{Cpus, Topology, pci_name};

/// The hardware behind a domain.
#[derive(Clone, Debug)]
pub(super) struct Nic {
    /// As a [`Topology`] knows it.
    name: String,
    speed: usize,
}

impl Nic {
    /// `None` where the provider names none, as `tcp` does: its interfaces are on different networks.
    ///
    /// # Safety
    /// `info` must be an entry of an answer to `fi_getinfo`.
    pub unsafe fn of(info: &fi_info) -> Option<Self> {
        // SAFETY: each of these pointers is null, or valid for as long as the entry.
        unsafe {
            let nic = info.nic.as_ref()?;
            let name = match nic.bus_attr.as_ref().filter(|bus| bus.bus_type == FI_BUS_PCI) {
                Some(bus) => {
                    let fi_pci_attr { domain_id, bus_id, device_id, function_id } = bus.attr;
                    pci_name(domain_id, bus_id, device_id, function_id)
                }
                None => text(nic.device_attr.as_ref().filter(|it| !it.name.is_null())?.name),
            };
            Some(Self { name, speed: nic.link_attr.as_ref()?.speed })
        }
    }
}

/// The index of the nearest of the fastest. `ranks` is as for [`Topology::choose`].
pub(super) fn choose(
    nics: &[Option<&Nic>],
    ranks: &[Cpus],
    topology: impl FnOnce() -> Topology,
) -> Option<usize> {
    let fastest = nics.iter().flatten().map(|nic| nic.speed).max()?;
    let mut names = Vec::new();
    for Nic { name, speed } in nics.iter().flatten() {
        if *speed == fastest && !names.contains(&name.as_str()) {
            names.push(name.as_str());
        }
    }
    let chosen = names[if names.len() > 1 { topology().choose(&names, ranks) } else { 0 }];
    nics.iter().position(|nic| nic.is_some_and(|it| it.name == chosen && it.speed == fastest))
}

#[cfg(test)]
mod tests {
    use super::super::sys::{fi_bus_attr, fi_device_attr, fi_link_attr, fid_nic};
    use super::*;
    use bytemuck::Zeroable;

    #[test]
    fn ranks_take_the_fastest_nics_in_turn() {
        let nic = |name: &str, speed| Nic { name: name.into(), speed };
        let (slow, a, b) = (nic("slow", 25), nic("a", 200), nic("b", 200));
        let nics = [None, Some(&slow), Some(&a), Some(&a), Some(&b)];
        let of_rank = |rank: usize| choose(&nics, &vec![Cpus::all(); rank + 1], Topology::default);
        assert_eq!([0, 1, 2].map(of_rank), [Some(2), Some(4), Some(2)]);
        assert_eq!(choose(&[None, None], &[], Topology::default), None);
    }

    #[test]
    fn a_nic_is_named_by_its_place_on_the_bus_if_it_has_one() {
        for (bus_type, name) in [(FI_BUS_PCI, "0000:c1:00.1"), (0, "mlx5_0")] {
            let attr = fi_pci_attr { domain_id: 0, bus_id: 0xc1, device_id: 0, function_id: 1 };
            let mut nic = fid_nic {
                device_attr: &mut fi_device_attr { name: c"mlx5_0".as_ptr().cast_mut() },
                bus_attr: &mut fi_bus_attr { bus_type, attr },
                link_attr: &mut fi_link_attr::zeroed(),
                ..Zeroable::zeroed()
            };
            // SAFETY: all that it reads is there.
            let nic = unsafe { Nic::of(&fi_info { nic: &mut nic, ..Zeroable::zeroed() }) };
            assert_eq!(nic.unwrap().name, name);
        }
    }
}
