//! The system's limits, in the words of an error: which one was met, its value, and the remedy.

use crate::{Error, error};
use rustix::process::{Resource, getrlimit};
use std::fmt::Display;
use std::fs::read_to_string;
use std::io;
use std::path::Path;

/// A limit of this process, in `unit`.
pub(crate) fn show(resource: Resource, unit: &str) -> String {
    getrlimit(resource).current.map_or("unlimited".into(), |limit| format!("{limit}{unit}"))
}

/// The limit that makes a call which opens or maps something fail with `cause`, if one does.
pub(crate) fn remedy(cause: &io::Error) -> Option<String> {
    Some(match cause.raw_os_error()? {
        libc::EMFILE => descriptors(),
        libc::ENFILE => "The node has too many open files. Raise fs.file-max".into(),
        libc::ENOMEM => format!(
            "The address-space limit is {}. Raise it with `ulimit -v`, raise vm.max_map_count, or \
             use less memory",
            show(Resource::As, " bytes")
        ),
        _ => return None,
    })
}

fn descriptors() -> String {
    format!("The limit on open files is {}. Raise it with `ulimit -n`", show(Resource::Nofile, ""))
}

/// The error of an `action` that needs a descriptor or a mapping.
#[cold]
pub(crate) fn exhausted(action: impl Display, cause: impl Into<io::Error>) -> Error {
    let cause = cause.into();
    let remedy = remedy(&cause).map(|remedy| format!(". {remedy}")).unwrap_or_default();
    error!(Resource, "cannot {action}: {cause}{remedy}")
}

/// Network libraries open descriptors for themselves, and often hide that they got none.
const SPARE_DESCRIPTORS: usize = 16;

/// Adds the limit on descriptors to such a library's error, if this process is close to it.
#[cold]
pub(crate) fn suspect_descriptors(error: Error) -> Error {
    let spares: io::Result<Vec<_>> = (0..SPARE_DESCRIPTORS / 2).map(|_| io::pipe()).collect();
    if spares.is_ok() || error.to_string().contains("ulimit -n") {
        return error;
    }
    Error::new(error.kind(), format!("{error}. Descriptors are short. {}", descriptors()))
}

/// Whether the kernel grants every page of shared memory when it is touched. Under strict overcommit
/// it may raise SIGBUS instead.
pub(crate) fn overcommits() -> bool {
    matches!(entry(Path::new("/proc/sys/vm/overcommit_memory"), ""), Some(0 | 1))
}

/// Why `len` more bytes of memory cannot be had, if they cannot. To take them regardless would
/// have the kernel kill some process.
pub(crate) fn memory_shortage(len: usize) -> Option<String> {
    shortage_under(Path::new("/"), len)
}

fn shortage_under(root: &Path, len: usize) -> Option<String> {
    let free = entry(&root.join("proc/meminfo"), "MemAvailable:").map(|it| it.saturating_mul(1024));
    if let Some(free) = free.filter(|&free| free < len) {
        return Some(format!("this node has {free} free. Use less, or more nodes"));
    }
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    Path::new(groups.lines().find_map(|line| line.strip_prefix("0::/"))?).ancestors().find_map(
        |group| {
            let folder = root.join("sys/fs/cgroup").join(group);
            let limit = entry(&folder.join("memory.max"), "")?;
            // The rest of what it uses is mostly cached files, which give way.
            let used = ["anon ", "shmem "].map(|kind| entry(&folder.join("memory.stat"), kind));
            let free = limit.saturating_sub(used.into_iter().flatten().sum());
            (free < len).then(|| {
                format!(
                    "the control group's memory.max is {limit}, of which {free} are free. Use \
                     less, or give the job more (Slurm: --mem; Docker: --memory)"
                )
            })
        },
    )
}

/// The number after `name` at the start of a line of `file`.
fn entry(file: &Path, name: &str) -> Option<usize> {
    let table = read_to_string(file).ok()?;
    table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_limited_by_the_node_and_by_each_control_group_above() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:    10 kB\n"),
            ("proc/self/cgroup", "1:name=old:/other\n0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "8000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000\nfile 6000\nshmem 2000\n"),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let shortage = |len| shortage_under(root.path(), len);
        assert_eq!(shortage(5000), None);
        assert!(shortage(5001).unwrap().contains("memory.max is 8000, of which 5000 are free"));
        assert!(shortage(10241).unwrap().contains("this node has 10240 free"));
    }
}
