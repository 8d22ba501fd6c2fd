//! Signalling ranks together with what they started, since a rank is often a wrapper script.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::process::{self, WaitOptions};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Makes this process the parent of every descendant that loses its own.
pub fn adopt_orphans() -> rustix::io::Result<()> {
    process::set_child_subreaper(Some(process::getpid()))
}

/// This process's children that it has not waited for, adopted ones too.
pub fn children() -> BTreeSet<u32> {
    children_by_parent().remove(&std::process::id()).into_iter().flatten().collect()
}

/// Kills all descendants but the `spared` children and theirs, and waits for them. Each round
/// adopts the next generation, so none escapes by forking meanwhile.
pub fn kill_all(spared: &BTreeSet<u32>) {
    loop {
        let mut killed = &children() - spared;
        killed.retain(|&pid| kill(Pid::from_raw(pid as i32), Signal::SIGKILL).is_ok());
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = process::waitpid(process::Pid::from_raw(pid as i32), WaitOptions::empty());
        }
    }
}

/// Waits for the children that have ended, and tells `ended` of each. Returns whether any is left.
pub fn reap(mut ended: impl FnMut(u32, ExitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => {
                ended(pid.as_raw_pid() as u32, ExitStatus::from_raw(status.as_raw()));
            }
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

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
