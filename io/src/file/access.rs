//! Reading and writing. A transfer is first prepared, which moves the pointers, and is then run in
//! one of four ways: alone or collectively, and now or in the background.

use super::File;
use crate::agreement::{all_succeed, on_first};
use crate::{Direction, Pending, Result, Transfer, independent, two_phase};
use farside_transport::Data;

/// A nonblocking transfer of at most this many bytes takes less time than waking a thread does.
const AT_ONCE_MAX: usize = 32 << 10;

/// Where in the view a transfer begins.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    /// At that many units.
    At(u64),
    /// At this rank's own pointer.
    Individual,
    /// At the pointer that all ranks share.
    Shared,
    /// The same, as if the ranks came in their order. Preparing it is collective.
    Ordered,
}

impl File {
    /// Checks a transfer of `data` at `position`, and moves the pointer past all that it asks for.
    ///
    /// # Safety
    /// Until the transfer has run, or its [`Pending`] is over, `data` must be valid for reads if it is
    /// written to the file, and otherwise for writes. Nothing else may write it.
    pub unsafe fn prepare(
        &self,
        direction: Direction,
        position: Position,
        data: Result<Data>,
    ) -> Result<Transfer> {
        let (view, policy, is_atomic) = {
            let state = self.state.lock();
            (state.view.clone(), state.policy, state.is_atomic)
        };
        let size =
            self.mode.check(direction).and(data.as_ref().map(Data::size).map_err(Clone::clone));
        let units = size.clone().and_then(|size| view.units_in(size));
        let selection = match position {
            Position::At(position) => {
                self.mode.check_seekable().and(units)?;
                view.select(position, size?)?
            }
            Position::Individual => {
                let (units, mut state) =
                    (self.mode.check_seekable().and(units)?, self.state.lock());
                let selection = view.select(state.position, size?)?;
                state.position += units;
                selection
            }
            Position::Shared => view.select(self.shared_pointer.advance(units?)?, size?)?,
            Position::Ordered => view.select(self.take_turn(units)?, size?)?,
        };
        Ok(Transfer { direction, data: data?, selection, policy, is_atomic })
    }

    /// Moves the shared pointer past the `units` of all ranks, and returns where this rank's begin.
    fn take_turn(&self, units: Result<u64>) -> Result<u64> {
        let all = self.team.gather_values(all_succeed(&self.team, units)?)?;
        let sum = |units: &[u64]| units.iter().copied().fold(0, u64::saturating_add);
        let first = on_first::<u64, 1>(&self.team, || self.shared_pointer.advance(sum(&all)))?;
        Ok(first.saturating_add(sum(&all[..self.team.rank()])))
    }

    /// Returns how many bytes it moved, which is all of them unless a read met the end of the file.
    pub fn run(&self, transfer: Transfer) -> Result<usize> {
        independent::run(&self.storage, &transfer)
    }

    /// The same as a collective call.
    pub fn run_all(&self, transfer: Result<Transfer>) -> Result<usize> {
        two_phase::run(&self.team, &self.storage, transfer)
    }

    /// Starts what [`File::run`] does.
    pub fn start(&self, transfer: Transfer) -> Pending {
        if transfer.data.size() <= AT_ONCE_MAX {
            return Pending::done(self.run(transfer));
        }
        let storage = self.storage.clone();
        let work = move || independent::run(&storage, &transfer);
        self.independent_queue.start(self.team.transport(), work)
    }

    /// Starts what [`File::run_all`] does, and waits for no other rank.
    pub fn start_all(&self, transfer: Result<Transfer>) -> Pending {
        let (team, storage) = (self.background_team.clone(), self.storage.clone());
        let work = move || two_phase::run(&team, &storage, transfer);
        self.collective_queue.start(self.team.transport(), work)
    }
}
