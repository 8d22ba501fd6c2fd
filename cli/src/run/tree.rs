//! Signalling ranks together with what they started, since a rank is often a wrapper script.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::collections::HashMap;
use std::fs;

/// Sends `signal` to `roots`, which have not been waited for, and then to their descendants.
pub fn signal(roots: impl Iterator<Item = u32>, signal: Signal) {
    let mut children = children_by_parent();
    let mut pending: Vec<u32> = roots.collect();
    while let Some(pid) = pending.pop() {
        // It may have exited since the listing.
        let _ = kill(Pid::from_raw(pid as i32), signal);
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
}

fn children_by_parent() -> HashMap<u32, Vec<u32>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    // The /proc of another PID namespace would name other processes by our ranks' numbers.
    if fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == &*Pid::this().to_string()) {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if let Some(parent) = parent(pid) {
                children.entry(parent).or_default().push(pid);
            }
        }
    }
    children
}

/// The file reads `pid (name) state parent ...`, and the name may hold any byte.
fn parent(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
