use super::*;

fn cpus(numbers: &[usize]) -> Cpus {
    numbers.iter().copied().collect()
}

/// The device of each of `ranks`.
fn choices<'a>(topology: &Topology, devices: &[&'a str], ranks: &[&[usize]]) -> Vec<&'a str> {
    let ranks = Vec::from_iter(ranks.iter().map(|numbers| cpus(numbers)));
    (1..=ranks.len()).map(|count| devices[topology.choose(devices, &ranks[..count])]).collect()
}

#[test]
fn sets_are_shown_as_the_kernel_shows_them() {
    assert_eq!(cpus(&[8, 0, 1, 2, 3, 63, 64, 1023, 1024]).to_string(), "0-3,8,63-64,1023");
}

#[test]
fn without_facts_cpus_are_cores_and_devices_go_round() {
    let plain = Topology::default();
    assert_eq!(plain.cores(cpus(&[5, 2])), [cpus(&[2]), cpus(&[5])]);
    assert_eq!(choices(&plain, &["a", "b"], &[&[0], &[1], &[2]]), ["a", "b", "a"]);
}

#[cfg(feature = "hwloc")]
mod from_hwloc {
    use super::*;
    use hwlocality::topology::builder::TopologyBuilder;

    /// Two packages of two groups of two CPUs. `a` and `b` are in the first group, `c` in the third.
    fn machine() -> Topology {
        let object = |kind: &str, index: u32, mask: u32, inside: &str| {
            let sets = format!(r#"cpuset="{mask:#x}" complete_cpuset="{mask:#x}""#);
            let nodes = r#"nodeset="0x1" complete_nodeset="0x1""#;
            format!(r#"<object type="{kind}" os_index="{index}" {sets} {nodes}>{inside}</object>"#)
        };
        let group = |index: u32, devices: &[&str]| {
            let cpus = [2 * index, 2 * index + 1].map(|cpu| object("PU", cpu, 1 << cpu, ""));
            let device = |name| format!(r#"<object type="OSDev" name="{name}" osdev_type="3"/>"#);
            let kind = "0207 [15b3:101b] [15b3:0007] 00";
            let card = format!(
                r#"<object type="PCIDev" pci_busid="0000:c{index}:00.1" pci_type="{kind}"/>"#
            );
            let inside = cpus.concat() + &card + &String::from_iter(devices.iter().map(device));
            object("Group", index, 0b11 << (2 * index), &inside)
        };
        let inside = object("NUMANode", 0, 0xff, "")
            + &object("Package", 0, 0x0f, &(group(0, &["a", "b"]) + &group(1, &[])))
            + &object("Package", 1, 0xf0, &(group(2, &["c"]) + &group(3, &[])));
        let root = object("Machine", 0, 0xff, &inside);
        let xml = format!("<topology version=\"2.0\">\n{root}\n</topology>\n");
        hwloc::read(TopologyBuilder::new().from_xml(&xml).unwrap(), true).unwrap()
    }

    #[test]
    fn each_rank_gets_a_nearest_device() {
        let (machine, all) = (machine(), ["c", "a", "b"]);
        assert_eq!(machine.cpus_near("c"), Some(cpus(&[4, 5])));
        assert_eq!(machine.cpus_near(&pci_name(0u16, 0xc1, 0, 1)), Some(cpus(&[2, 3])));
        let alternating: [&[usize]; 6] = [&[0], &[4], &[1], &[5], &[3], &[7]];
        assert_eq!(choices(&machine, &all, &alternating), ["a", "c", "b", "c", "a", "c"]);
        assert_eq!(choices(&machine, &all, &[&[1, 4, 5]]), ["c"]);
        assert_eq!(choices(&machine, &["unknown", "c"], &[&[0], &[1]]), ["c", "c"]);
    }

    #[test]
    fn rails_are_the_equally_near_devices_unless_they_are_counted() {
        let rails = |ranks: &[usize], count| {
            let ranks = Vec::from_iter(ranks.iter().map(|&cpu| cpus(&[cpu])));
            machine().rails(&["c", "a", "b"], &ranks, count)
        };
        assert_eq!([rails(&[0], None), rails(&[0, 1], None)], [[1, 2], [2, 1]]);
        assert_eq!([rails(&[4], None), rails(&[0], Some(1))], [[0], [1]]);
        assert_eq!([rails(&[4], Some(3)), rails(&[0], Some(4))], [[0, 1, 2], [1, 2, 0]]);
    }

    #[test]
    fn unbound_ranks_spread_over_all_devices() {
        let anywhere = &[0, 1, 2, 3, 4, 5, 6, 7][..];
        assert_eq!(choices(&machine(), &["a", "b", "c"], &[anywhere; 4]), ["a", "b", "c", "a"]);
    }

    #[test]
    fn cores_keep_their_threads_and_follow_the_packages() {
        let interleaved = "package:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)";
        let builder = TopologyBuilder::new().from_synthetic(interleaved).unwrap();
        let machine = hwloc::read(builder, false).unwrap();
        let cores = |numbers| Vec::from_iter(machine.cores(numbers).iter().map(Cpus::to_string));
        assert_eq!(cores((0..8).collect()), ["0,4", "2,6", "1,5", "3,7"]);
        assert_eq!(cores(cpus(&[1, 2, 5, 9])), ["2", "1,5", "9"]);
    }

    #[test]
    fn this_machine_is_found_and_affinity_is_left_alone() {
        let before = Cpus::allowed().unwrap();
        let packages = Topology::with_devices().packages;
        assert_eq!(packages.into_iter().fold(Cpus::default(), Cpus::or).and(before), before);
        assert_eq!(Cpus::allowed().unwrap(), before);
    }
}
