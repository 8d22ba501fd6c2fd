//! Opening, closing and deleting a file.

use super::{File, State};
use crate::agreement::{all_succeed, greatest, on_first, same};
use crate::error::error;
use crate::hints::Hint;
use crate::pointer::SharedPointer;
use crate::policy::Policy;
use crate::storage::{FileSystem, Storage};
use crate::{Direction, Error, Hints, Result, View};
use farside_collectives::Team;
use rustix::fs::OFlags;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// How a file is opened (MPI 5.0, section 14.2.1).
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Whether it may be read.
    pub read: bool,
    /// Whether it may be written.
    pub write: bool,
    /// Whether it is created if it is missing.
    pub create: bool,
    /// Whether creating it fails if it exists.
    pub exclusive: bool,
    /// Whether both pointers begin at its end.
    pub append: bool,
    /// Whether only the shared pointer may be used.
    pub sequential: bool,
    /// Whether closing it deletes it.
    pub delete_on_close: bool,
}

impl Mode {
    /// A number that only equal modes share.
    fn number(self) -> u64 {
        let Self { read, write, create, exclusive, append, sequential, delete_on_close } = self;
        let flags = [read, write, create, exclusive, append, sequential, delete_on_close];
        flags.into_iter().fold(0, |number, flag| 2 * number + u64::from(flag))
    }

    pub(super) fn check(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read if !self.read => Err(error!(Access, "the file is open only to write")),
            Direction::Write if !self.write => {
                Err(error!(ReadOnly, "the file is open only to read"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_seekable(self) -> Result<()> {
        match self.sequential {
            true => Err(error!(Unsupported, "the file is sequential. Use its shared pointer")),
            false => Ok(()),
        }
    }
}

/// Takes off a prefix by which a program names the file system, as it does for ROMIO.
fn split_prefix(name: &OsStr) -> (Option<FileSystem>, &Path) {
    let prefixes = [
        ("ufs:", None),
        ("nfs:", Some(FileSystem::Nfs)),
        ("lustre:", Some(FileSystem::Parallel)),
        ("gpfs:", Some(FileSystem::Parallel)),
    ];
    let split = prefixes.into_iter().find_map(|(prefix, file_system)| {
        Some((file_system, OsStr::from_bytes(name.as_bytes().strip_prefix(prefix.as_bytes())?)))
    });
    let (file_system, path) = split.unwrap_or((None, name));
    (file_system, Path::new(path))
}

/// Deletes the file of that name.
pub fn delete(name: &OsStr) -> Result<()> {
    remove(split_prefix(name).1)
}

fn remove(path: &Path) -> Result<()> {
    std::fs::remove_file(path)
        .map_err(|cause| Error::system(format_args!("delete {path:?}"), cause))
}

/// Rank 0 opens the file first, so that only one rank creates it. All get the same kind of file
/// system and size of block.
fn open_storage(team: &Team, name: &OsStr, mode: Mode, hints: &Hints) -> Result<Storage> {
    let (named, path) = split_prefix(name);
    let rights = match (mode.read, mode.write) {
        (true, true) => OFlags::RDWR,
        (false, true) => OFlags::WRONLY,
        (_, false) => OFlags::RDONLY,
    };
    let permissions = hints.number(Hint::Permissions).unwrap_or(0o666) as u32;
    let create = if mode.create { OFlags::CREATE } else { OFlags::empty() };
    let is_new = mode.create && mode.exclusive;

    let mut first = None;
    let is_nfs = on_first::<u64, 1>(team, || {
        let flags = rights | create | if is_new { OFlags::EXCL } else { OFlags::empty() };
        let storage = first.insert(Storage::open(path, flags, permissions)?);
        Ok((storage.file_system == FileSystem::Nfs).into())
    })?;
    // An NFS client may remember that the file was missing, and asks again only to create it.
    // Elsewhere, creating would hide that the nodes do not share the folder.
    let flags = if is_nfs != 0 { rights | create } else { rights };
    let storage = first.map_or_else(|| Storage::open(path, flags, permissions), Ok);

    let facts = |it: &Storage| [named.unwrap_or(it.file_system) as u64, it.block_size];
    let facts = greatest(team, storage.as_ref().map(facts).map_err(Error::clone));
    if facts.is_err() && is_new && team.rank() == 0 {
        let _ = remove(path); // so that the call can be repeated; its first error is the one to give
    }
    let ([file_system, block_size], mut storage) = (facts?, storage?);
    (storage.file_system, storage.block_size) = (FileSystem::ALL[file_system as usize], block_size);
    Ok(storage)
}

impl File {
    /// Collective over `parent`. Every rank's `name` must lead to the same file.
    pub fn open(parent: &Team, name: &OsStr, given: Result<(Mode, Hints)>) -> Result<Self> {
        same(parent, "the access mode", given.clone().map(|(mode, _)| mode.number()))?;
        let (mode, hints) = given?;
        let hints = Hints::default().merge(parent, Ok(hints))?;
        let storage = open_storage(parent, name, mode, &hints)?;
        let end = || on_first::<u64, 1>(parent, || storage.size());
        let position = if mode.append { end()? } else { 0 };
        let shared_pointer = SharedPointer::new(parent, position)?;

        let path = storage.path();
        let temporary =
            mode.delete_on_close.then(|| std::path::absolute(path).unwrap_or(path.into()));
        let team = parent.derive();
        let policy = Policy::new(&team, storage.file_system, storage.block_size, &hints);
        let state = State { view: View::default(), position, hints, policy, is_atomic: false };
        Ok(Self {
            background_team: Arc::new(team.derive()),
            team,
            independent_queue: Default::default(),
            collective_queue: Default::default(),
            storage: Arc::new(storage),
            mode,
            temporary,
            shared_pointer,
            state: state.into(),
        })
    }

    /// Collective. It first waits for the transfers that were started.
    pub fn close(self) -> Result<()> {
        drop((self.independent_queue, self.collective_queue));
        let storage = Arc::into_inner(self.storage).expect("only transfers share it");
        let closed = all_succeed(&self.team, storage.close());
        let delete = |path: &Path| on_first::<(), 0>(&self.team, || remove(path));
        closed.and(self.temporary.as_deref().map_or(Ok(()), delete))
    }
}
