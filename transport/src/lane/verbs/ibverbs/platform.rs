//! What the machine says about how to use its adapters, which verbs do not tell.

/// Whether strictly ordered writes of a device cost bandwidth, as they do on the way through EPYC's
/// fabric.
#[cfg(target_arch = "x86_64")]
pub(super) fn gains_by_relaxed_ordering() -> bool {
    is_x86_feature_detected!("sse4a") // which only AMD's designs have
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn gains_by_relaxed_ordering() -> bool {
    false
}

/// The traffic class that an administrator has given a port, for its network's lossless queue.
/// NVIDIA's driver applies it to reliable connections by itself, but not to datagrams.
pub(super) fn traffic_class(device: &str, port: u8) -> Option<u8> {
    let path = format!("/sys/class/infiniband/{device}/tc/{port}/traffic_class");
    global_class(&std::fs::read_to_string(path).ok()?)
}

/// The other lines of that file are rules for particular addresses.
fn global_class(rules: &str) -> Option<u8> {
    rules.lines().find_map(|line| line.strip_prefix("Global tclass=")?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ports_global_class_counts() {
        let rule = "dst_ip=192.0.2.0/24,tclass=32\n";
        assert_eq!(global_class(&format!("Global tclass=106\n{rule}")), Some(106));
        for rules in ["", rule, "Global tclass=-1\n", "Global tclass=256\n"] {
            assert_eq!(global_class(rules), None, "{rules}");
        }
    }
}
