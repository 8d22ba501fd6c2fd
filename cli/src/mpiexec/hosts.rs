//! Lists of hosts, from the command line or from a file, as Hydra and Open MPI spell them.

use crate::failure::{Failure, Result};
use crate::run::RANKS_MAX;
use std::net::{IpAddr, UdpSocket};
use std::path::Path;

const FORMS: &str = "Write one host as `node1`, `node1:4` or `node1 slots=4`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// How many ranks it takes, if the list says so.
    pub slots: Option<usize>,
}

/// The hosts of a list such as `a:4,b:4`.
pub fn parse_list(list: &str) -> std::result::Result<Vec<Host>, String> {
    let entries = list.split(',').filter_map(|entry| parse_entry(entry).transpose());
    let hosts = entries.collect::<std::result::Result<Vec<_>, _>>()?;
    if hosts.is_empty() { Err("it names no host".into()) } else { Ok(hosts) }
}

/// The hosts of a file that has one on each line.
pub fn read_file(path: &Path) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for (index, line) in super::read_lines(path)?.iter().enumerate() {
        let at_fault = |why| Failure::usage(format!("{path:?}, line {}: {why}", index + 1));
        hosts.extend(parse_entry(line.split('#').next().unwrap_or_default()).map_err(at_fault)?);
    }
    if hosts.is_empty() {
        return Err(Failure::usage(format!("{path:?} names no host. {FORMS}")));
    }
    Ok(hosts)
}

/// One host with its slots, or `None` if `entry` is blank.
fn parse_entry(entry: &str) -> std::result::Result<Option<Host>, String> {
    let bad = |why: &str| format!("{:?} {why}. {FORMS}", entry.trim());
    // An IPv6 address has colons of its own.
    let words = entry.split(|it: char| it.is_whitespace() || ",;=\"'".contains(it));
    let words = words.flat_map(|word| word.splitn(if is_address(word) { 1 } else { 3 }, ':'));
    let mut words = words.filter(|word| !word.is_empty());
    let Some(name) = words.next() else { return Ok(None) };
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || ".-_@".contains(it);
    if name.contains('[') {
        return Err(bad("is a range, which `scontrol show hostnames` can turn into a list"));
    } else if !is_address(name) && (name.starts_with('-') || !name.chars().all(is_allowed)) {
        return Err(bad("does not start with a host's name"));
    }

    let count = |word: Option<&str>| {
        let count = word.and_then(|it| it.parse().ok()).filter(|it| (1..=RANKS_MAX).contains(it));
        count.ok_or_else(|| bad(&format!("does not give 1 to {RANKS_MAX} slots")))
    };
    let (mut slots, mut most) = (None, None);
    while let Some(word) = words.next() {
        match &*word.to_ascii_lowercase() {
            "slots" | "cpu" | "count" if slots.is_none() => slots = Some(count(words.next())?),
            "max_slots" | "max-slots" => most = Some(count(words.next())?),
            _ if slots.is_none() && word.parse::<f64>().is_ok() => slots = Some(count(Some(word))?),
            _ => return Err(bad(&format!("has {word:?} after the host's name"))),
        }
    }
    Ok(Some(Host { name: name.into(), slots: slots.or(most) }))
}

fn is_address(word: &str) -> bool {
    word.parse::<IpAddr>().is_ok()
}

/// Whether `name` is this node's own name or address. No name server is asked.
pub fn is_this_node(name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return UdpSocket::bind((address, 0)).is_ok();
    }
    let (name, system) = (name.to_ascii_lowercase(), rustix::system::uname());
    let own = system.nodename().to_string_lossy().to_ascii_lowercase();
    let is_short_for = |short: &str, long: &str| long.split('.').next() == Some(short);
    name == own
        || is_short_for("localhost", &name)
        || is_short_for(&name, &own)
        || is_short_for(&own, &name)
}
