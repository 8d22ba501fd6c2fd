//! An open file: its state, and the calls that change that.

mod access;
mod opening;

pub use access::Position;
pub use opening::{Mode, delete};

use crate::agreement::{all_succeed, on_first, same};
use crate::background::Queue;
use crate::error::error;
use crate::hints::Hint;
use crate::pointer::SharedPointer;
use crate::policy::Policy;
use crate::storage::Storage;
use crate::{Direction, Hints, Result, View};
use farside_collectives::Team;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file that the ranks of a team have opened together.
///
/// A collective call succeeds on all ranks or fails on all, with the same class. It takes the
/// arguments that a caller may have refused as a `Result`, so that all ranks learn of that too.
pub struct File {
    team: Team,
    /// For nonblocking collective transfers, which must not meet blocking ones.
    background_team: Arc<Team>,
    /// Apart, so that a transfer which waits for other ranks never holds up one that does not.
    independent_queue: Queue,
    collective_queue: Queue,
    storage: Arc<Storage>,
    mode: Mode,
    /// What to delete at the end. It is absolute, since the program may change its folder.
    temporary: Option<PathBuf>,
    shared_pointer: SharedPointer,
    state: Mutex<State>,
}

struct State {
    view: View,
    /// The individual file pointer.
    position: u64,
    hints: Hints,
    policy: Policy,
    is_atomic: bool,
}

/// What a seek counts from.
#[derive(Clone, Copy, Debug)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// The pointer.
    Current,
    /// The first position of the view that is past the end of the file.
    End,
}

impl File {
    /// The ranks that have it open.
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The name by which it was opened, without any prefix for its file system.
    pub fn path(&self) -> &Path {
        self.storage.path()
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<u64> {
        self.storage.size()
    }

    /// Collective. Cuts it off at `size` bytes, or extends it with zeros.
    pub fn resize(&self, size: Result<u64>) -> Result<()> {
        self.change_size(size, Storage::resize)
    }

    /// Collective. Reserves space for its first `size` bytes, and extends it if it is shorter.
    pub fn preallocate(&self, size: Result<u64>) -> Result<()> {
        self.change_size(size, Storage::preallocate)
    }

    fn change_size(
        &self,
        size: Result<u64>,
        change: fn(&Storage, u64) -> Result<()>,
    ) -> Result<()> {
        let allowed = self.mode.check(Direction::Write).and_then(|()| self.mode.check_seekable());
        let size = same(&self.team, "the size", allowed.and(size))?;
        on_first::<(), 0>(&self.team, || change(&self.storage, size))
    }

    /// Collective. Waits until all that any rank has written is on the device.
    pub fn sync(&self) -> Result<()> {
        all_succeed(&self.team, self.storage.sync())
    }

    /// Whether each transfer excludes those that overlap it.
    pub fn is_atomic(&self) -> bool {
        self.state.lock().is_atomic
    }

    /// Collective. Sets what [`File::is_atomic`] says.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        same(&self.team, "the atomicity", Ok(is_atomic.into()))?;
        self.state.lock().is_atomic = is_atomic;
        Ok(())
    }

    /// The hints that are in use.
    pub fn hints(&self) -> Hints {
        let State { mut hints, policy, .. } = *self.state.lock();
        hints.set(Hint::BufferSize, policy.window);
        hints.set(Hint::Aggregators, policy.aggregators as u64);
        hints
    }

    /// Collective. Changes the hints that are `given`, and keeps the others.
    pub fn set_hints(&self, given: Result<Hints>) -> Result<()> {
        let before = self.state.lock().hints;
        let hints = before.merge(&self.team, given)?;
        let Storage { file_system, block_size, .. } = *self.storage;
        let mut state = self.state.lock();
        (state.hints, state.policy) =
            (hints, Policy::new(&self.team, file_system, block_size, &hints));
        Ok(())
    }

    /// This rank's view.
    pub fn view(&self) -> View {
        self.state.lock().view.clone()
    }

    /// Collective. Sets this rank's view and some hints, and moves both pointers to the view's start.
    pub fn set_view(&self, given: Result<(View, Hints)>) -> Result<()> {
        self.set_hints(given.clone().map(|(_, hints)| hints))?;
        on_first::<(), 0>(&self.team, || self.shared_pointer.set(0))?;
        let mut state = self.state.lock();
        (state.view, state.position) = (given?.0, 0);
        Ok(())
    }

    /// The individual file pointer.
    pub fn position(&self) -> Result<u64> {
        self.mode.check_seekable().map(|()| self.state.lock().position)
    }

    /// Moves the individual file pointer.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        let position = self.resolve(offset, whence, self.position()?)?;
        self.state.lock().position = position;
        Ok(())
    }

    /// The shared file pointer.
    pub fn shared_position(&self) -> Result<u64> {
        self.shared_pointer.get()
    }

    /// Collective. The offset in the file at which the shared pointer stands once all ranks are here.
    pub fn shared_offset(&self) -> Result<u64> {
        self.team.barrier()?;
        on_first::<u64, 1>(&self.team, || self.view().offset_of(self.shared_pointer.get()?))
    }

    /// Collective. Moves the shared file pointer.
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result<()> {
        let whence = self.mode.check_seekable().and(whence);
        same(&self.team, "whence", whence.clone().map(|it| it as u64))?;
        same(&self.team, "the offset", Ok(offset as u64))?;
        on_first::<(), 0>(&self.team, || {
            self.shared_pointer.set(self.resolve(offset, whence?, self.shared_pointer.get()?)?)
        })
    }

    /// Where a seek takes a pointer that is at `current`.
    fn resolve(&self, offset: i64, whence: Whence, current: u64) -> Result<u64> {
        let base = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => self.view().position_of(self.size()?),
        };
        base.checked_add_signed(offset).filter(|&it| i64::try_from(it).is_ok()).ok_or_else(|| {
            error!(Argument, "a seek by {offset} from position {base} leaves the view")
        })
    }
}
