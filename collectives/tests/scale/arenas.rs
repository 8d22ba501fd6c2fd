//! Measures shared memory.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

/// The bytes in all the arenas that this process has open: its own ranks' and their neighbours'.
pub fn bytes() -> usize {
    let files = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let arenas = files.filter(|file| {
        file.read_link().is_ok_and(|to| to.to_string_lossy().starts_with("/memfd:farside"))
    });
    let sizes = arenas.map(|file| file.metadata().unwrap()).map(|it| (it.ino(), it.blocks()));
    512 * BTreeMap::from_iter(sizes).values().sum::<u64>() as usize
}
