//! Copies the library's source files for the models to include, with the edits below and no others.
//! Lines keep their numbers, and an edit that finds no text to change fails the build.

use Edit::{Cut, CutRest, Replace};
use std::path::Path;
use std::{env, fs};

enum Edit {
    Replace(&'static str, &'static str),
    /// From the first text up to the second.
    Cut(&'static str, &'static str),
    CutRest(&'static str),
}

/// In every file, in this order.
const IMPORTS: &[(&str, &str)] = &[
    ("//!", "// "),
    ("crate::", "crate::library::"),
    ("farside_transport::", "crate::library::"),
    ("rustix::", "crate::kernel::"),
    ("rustix_futex_sync::", "crate::kernel::"),
    ("parking_lot::", ""),
    ("std::sync::atomic", "crate::atomic"),
    ("std::thread", "loom::thread"),
    ("std::hint::spin_loop", "loom::hint::spin_loop"),
];

/// Rings shrink so that they wrap, and what calls the system goes.
const SOURCES: &[(&str, &[Edit])] = &[
    ("collectives/src/engine/direct.rs", &[Replace("usize = 32 << 10", "usize = 0")]),
    ("collectives/src/engine/edge.rs", &[]),
    ("collectives/src/engine/slot.rs", &[Replace("if credited { 8 }", "if credited { 4 }")]),
    ("ffi/src/table.rs", &[Replace("= 1 << 10;", "= 2;"), Replace("= 1 << 24;", "= 8;")]),
    ("mpi/src/request/latch.rs", &[]),
    (
        "rma/src/lock.rs",
        &[
            Cut("use crate::", "use farside_transport"),
            Cut("use std::sync::atomic", "use std::time"),
            CutRest("/// Shortcuts for"),
        ],
    ),
    (
        "transport/src/memory/cache/monitor.rs",
        &[
            Replace("LOG_LEN: usize = 4096", "LOG_LEN: usize = 2"),
            Cut("use super::userfault", "use std::"),
            Cut("/// The process's monitor", "fn run("),
        ],
    ),
    (
        "transport/src/memory/cache/table.rs",
        &[
            Cut("use crossbeam_epoch", "use std::"),
            Replace("Atomic<Vec<Arc<Entry>>>", "Vec<Arc<Entry>>"),
            Cut("pub fn new() -> Self", "/// Takes an open entry"),
            Cut("let guard = epoch::pin();", "let candidates"),
            Replace("&entries[..entries.", "&self.entries[..self.entries."),
            Cut("/// Replaces all entries.", "}\n\nimpl Drop for Table"),
            CutRest("impl Drop for Table"),
        ],
    ),
    (
        "transport/src/worker/lock.rs",
        &[Cut("/// A number that no other live thread", "impl<T> BiasedLock<T>")],
    ),
    (
        "transport/src/lane/shm/mailbox.rs",
        &[
            Replace("use crate::memory::mapping::Mapping;", ""),
            Cut("/// Some rank's mailbox", "/// Bits of the alarm"),
        ],
    ),
    (
        "transport/src/lane/shm/queue.rs",
        &[
            Replace("CELLS: u32 = 1024", "CELLS: u32 = 2"),
            Replace("= 512 << 10", "= 64"),
            Replace("= 32 << 10", "= 64"),
        ],
    ),
    ("transport/src/lane/shm/slabs.rs", &[]),
    ("transport/src/memory/raw.rs", &[Cut("/// Copies all of `source`", "}\n\n#[repr(align")]),
    (
        "transport/src/protocol/rma/update/change.rs",
        &[Cut("use super::", "use std::"), Cut("/// What `action` does", "/// Runs it on a word")],
    ),
    ("transport/src/lane/shm/locks.rs", &[Replace("COUNT: usize = 256", "COUNT: usize = 4")]),
];

fn main() {
    for (path, edits) in SOURCES {
        println!("cargo::rerun-if-changed=../{path}");
        let mut text = fs::read_to_string(format!("../{path}")).unwrap();
        text.truncate(text.find("#[cfg(test)]\nmod tests").unwrap_or(text.len()));
        for edit in *edits {
            let find = |what: &str, from: usize| match text[from..].find(what) {
                Some(at) => from + at,
                None => {
                    panic!("{path} no longer has {what:?}. Update its edits in models/build.rs")
                }
            };
            let (Replace(first, _) | Cut(first, _) | CutRest(first)) = *edit;
            let start = find(first, 0);
            let blank = |end: usize| (end, "\n".repeat(text[start..end].matches('\n').count()));
            let (end, new) = match *edit {
                Replace(old, new) => (start + old.len(), new.into()),
                Cut(_, until) => blank(find(until, start)),
                CutRest(_) => blank(text.len()),
            };
            text.replace_range(start..end, &new);
        }
        let copy = Path::new(&env::var_os("OUT_DIR").unwrap()).join(path);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, IMPORTS.iter().fold(text, |text, (old, new)| text.replace(old, new)))
            .unwrap();
    }
}
