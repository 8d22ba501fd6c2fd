//! Which of this node's fabrics is the fastest, by what the kernel says of them.
//!
//! Some fabrics are reached at full speed only through libfabric. Their nodes often have a slower
//! port that verbs can open too, such as one for storage or management.

use std::fs;
use std::path::{Path, PathBuf};

/// The slowest generation of Slingshot that has the `cxi` driver, in Gb/s.
const SLINGSHOT_RATE: u32 = 200;

/// A kind of fabric. Of two that are equally fast, the later is the one built for MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fabric {
    /// InfiniBand, RoCE, or nothing that is known.
    #[default]
    Verbs,
    /// Its driver has verbs too, but posts each request by a system call.
    OmniPath,
    /// Amazon's Elastic Fabric Adapter.
    Efa,
    /// HPE's Slingshot.
    Slingshot,
}

impl Fabric {
    /// The fastest that has an active port here. A `device` rules out all others.
    pub fn fastest(device: Option<&str>) -> Self {
        Self::fastest_under(Path::new("/sys/class"), device)
    }

    /// The providers of libfabric that are made for it, best first. None for [`Self::Verbs`].
    pub fn providers(self) -> &'static [&'static str] {
        match self {
            Self::Verbs => &[],
            Self::OmniPath => &["psm2", "opx"],
            Self::Efa => &["efa"],
            Self::Slingshot => &["cxi"],
        }
    }

    /// The reverse of `as u8`.
    pub(crate) fn from_number(number: u8) -> Self {
        let mut all = [Self::OmniPath, Self::Efa, Self::Slingshot].into_iter();
        all.find(|&fabric| fabric as u8 == number).unwrap_or_default()
    }

    fn fastest_under(classes: &Path, device: Option<&str>) -> Self {
        let is_allowed = |path: &PathBuf| {
            device
                .is_none_or(|it| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(it)))
        };
        let devices = |class| entries(&classes.join(class)).filter(is_allowed);
        let slingshot = devices("cxi").map(|_| (SLINGSHOT_RATE, Self::Slingshot));
        let others = devices("infiniband").filter_map(|device| {
            let driver = fs::read_link(device.join("device/driver")).unwrap_or_default();
            let fabric = match driver.file_name().and_then(|name| name.to_str()) {
                Some("hfi1") => Self::OmniPath,
                Some("efa") => Self::Efa,
                _ => Self::Verbs,
            };
            Some((entries(&device.join("ports")).filter_map(active_rate).max()?, fabric))
        });
        slingshot.chain(others).max().unwrap_or_default().1
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A port's rate in whole Gb/s, if it is active. Its files read `4: ACTIVE` and `2.5 Gb/sec (1X SDR)`.
fn active_rate(port: PathBuf) -> Option<u32> {
    let read = |file| fs::read_to_string(port.join(file)).ok();
    read("state").filter(|state| state.contains(": ACTIVE"))?;
    read("rate")?.split([' ', '.']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each device is its name, its driver, and its port's state and rate.
    fn fastest(devices: &[(&str, &str, &str, &str)], named: Option<&str>) -> Fabric {
        let classes = tempfile::tempdir().unwrap();
        for &(name, driver, state, rate) in devices {
            let class = if driver == "cxi" { "cxi" } else { "infiniband" };
            let device = classes.path().join(class).join(name);
            for folder in ["device", "ports/1"] {
                fs::create_dir_all(device.join(folder)).unwrap();
            }
            let driver = format!("../../../bus/pci/drivers/{driver}");
            std::os::unix::fs::symlink(driver, device.join("device/driver")).unwrap();
            fs::write(device.join("ports/1/state"), format!("{state}\n")).unwrap();
            fs::write(device.join("ports/1/rate"), format!("{rate} Gb/sec (4X)\n")).unwrap();
        }
        let fabric = Fabric::fastest_under(classes.path(), named);
        assert_eq!(Fabric::from_number(fabric as u8), fabric);
        fabric
    }

    #[test]
    fn the_fastest_active_port_decides() {
        let roce = |rate| ("mlx5_0", "mlx5_core", "4: ACTIVE", rate);
        let (slingshot, efa) = (("cxi0", "cxi", "", ""), ("rdmap0s6", "efa", "4: ACTIVE", "100"));
        assert_eq!(fastest(&[], None), Fabric::Verbs);
        assert_eq!(fastest(&[roce("25"), slingshot], None), Fabric::Slingshot);
        assert_eq!(fastest(&[roce("400"), slingshot], None), Fabric::Verbs);
        assert_eq!(fastest(&[roce("2.5"), efa], None), Fabric::Efa);
        let omni_path = |state| ("hfi1_0", "hfi1", state, "100");
        assert_eq!(fastest(&[roce("100"), omni_path("4: ACTIVE")], None), Fabric::OmniPath);
        assert_eq!(fastest(&[roce("25"), omni_path("1: DOWN")], None), Fabric::Verbs);
        assert_eq!(fastest(&[roce("25"), slingshot], Some("MLX5_0")), Fabric::Verbs);
    }
}
