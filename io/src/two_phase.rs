//! A read or write by all ranks together.
//!
//! The file is cut into windows, which are dealt to the *aggregators* in turn. In each round every
//! aggregator has one window, and a rank tells it which rows of that it wants. The data then moves
//! as one message, between the rank's own layout and those rows of the window, and the aggregator
//! makes one system call for all. Rounds that nobody has bytes in are skipped.
//!
//! Invariant: a rank whose system call fails still sends and receives all of that round's messages.
//! All then stop, and return its error.

use crate::agreement::{all_succeed, greatest};
use crate::rows::{self, Row, Rows};
use crate::storage::Storage;
use crate::window::{ROWS_MAX, Window};
use crate::{Direction, Result, Transfer, independent};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use farside_collectives::{Collective, Team};
use farside_transport::{Data, Fit, Rank, Raw, Request};
use std::ops::Range;

const ROWS_TAG: u32 = 0;
const DATA_TAG: u32 = 1;

/// Returns how many of this rank's bytes were moved. A rank whose arguments were refused passes that
/// error, and then nothing is moved.
pub fn run(team: &Team, storage: &Storage, transfer: Result<Transfer>) -> Result<usize> {
    let summary = transfer.as_ref().map(summarize).map_err(Clone::clone);
    let (summary, transfer) = (greatest(team, summary)?, transfer?);
    let moved = match Rounds::plan(team, &transfer, summary) {
        Some(rounds) => rounds.run(storage),
        None => independent::run(storage, &transfer),
    };
    all_succeed(team, moved)
}

/// What [`Rounds::plan`] needs to know of each rank. A number of which it wants the least is inverted.
fn summarize(transfer: &Transfer) -> [u64; 6] {
    let (survey, size) = (transfer.selection.survey(), transfer.data.size() as u64);
    let mean_run = size.checked_div(survey.runs).unwrap_or(u64::MAX);
    let mean_row = if survey.rows > ROWS_MAX as u64 { size / survey.rows } else { u64::MAX };
    let is_unordered = !survey.ascends;
    [!survey.span.start, survey.span.end, survey.runs, !mean_run, !mean_row, is_unordered.into()]
}

/// What a rank tells each other one before a round.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    /// How many rows it wants of the receiver's window, and from where to where they reach.
    rows: u64,
    start: u64,
    end: u64,
    /// The offset of its first byte after this round, or one of the two values below.
    next: u64,
}

const FINISHED: u64 = u64::MAX;
/// No round follows one that ends at offset 0, and this is less than any other rank's offset.
const FAILED: u64 = 0;

struct Rounds<'a> {
    team: &'a Team,
    transfer: &'a Transfer,
    /// The bytes in a window.
    size: u64,
    /// The lowest offset of any rank.
    start: u64,
}

impl<'a> Rounds<'a> {
    /// `None` if each rank had better move its own bytes. All ranks decide alike.
    fn plan(team: &'a Team, transfer: &'a Transfer, summary: [u64; 6]) -> Option<Self> {
        let [start, end, most_runs, mean_run, mean_row, is_unordered] = summary;
        let (start, mean_run, mean_row) = (!start, !mean_run, !mean_row);
        if team.size() == 1 || start >= end || is_unordered != 0 || transfer.is_atomic {
            return None;
        }
        let rules = transfer.policy.rules(transfer.direction);
        let spacing = (end - start) / most_runs / team.size() as u64;
        // A window of very short rows would take more memory to describe than to hold.
        let described = mean_row.saturating_mul(ROWS_MAX as u64).checked_next_power_of_two();
        let size = transfer.policy.window.min(described.unwrap_or(u64::MAX));
        let pays = rules.two_phase.unwrap_or(mean_run.max(spacing) < transfer.policy.long_run);
        pays.then_some(Self { team, transfer, size, start })
    }

    /// The rank that has the window with that number, counted from the start of the file.
    fn aggregator(&self, window: u64) -> Rank {
        let aggregators = self.transfer.policy.aggregators;
        (window % aggregators as u64) as usize * self.team.size() / aggregators
    }

    fn run(&self, storage: &Storage) -> Result<usize> {
        let Transfer { direction, selection, policy, .. } = self.transfer;
        let mut window = Window::new(storage, *direction, policy.rules(*direction));
        let (mut rows, mut wanted) = (selection.rows(), Wanted::default());
        let mut heard = vec![Notice::zeroed(); self.team.size()];
        let (mut next, mut moved, mut outcome) = (self.start, 0, Ok(()));
        while next != FINISHED {
            self.choose(&mut rows, next / self.size, &mut wanted);
            let after = if outcome.is_ok() { rows.peek().unwrap_or(FINISHED) } else { FAILED };
            self.swap_notices(&wanted, after, &mut heard)?;
            next = heard.iter().map(|notice| notice.next).fold(FINISHED, u64::min);
            if next == FAILED {
                break;
            }
            let asking = || heard.iter().filter(|notice| notice.rows > 0);
            let range = asking().map(|it| it.start).min().zip(asking().map(|it| it.end).max());
            let (start, end) = range.unwrap_or_default();
            window.place(start..end);
            let loaded = match direction {
                Direction::Read if start < end => window.load(),
                _ => Ok(end),
            };
            moved += self.exchange(&wanted, &heard, &mut window, *loaded.as_ref().unwrap_or(&0))?;
            outcome =
                if *direction == Direction::Write { window.store() } else { loaded.map(drop) };
        }
        outcome.map(|()| moved)
    }

    /// Takes this rank's rows in the round that begins with window number `first`.
    fn choose(&self, rows: &mut Rows<'_>, first: u64, wanted: &mut Wanted) {
        wanted.rows.clear();
        wanted.shares.clear();
        let windows = first..first + self.transfer.policy.aggregators as u64;
        while let Some(window) = rows.peek().map(|at| at / self.size).filter(|it| *it < windows.end)
        {
            let before = wanted.rows.len();
            wanted.rows.extend(std::iter::from_fn(|| rows.next_before((window + 1) * self.size)));
            let data = wanted.taken..wanted.taken + rows::size(&wanted.rows[before..]);
            wanted.taken = data.end;
            let (aggregator, rows) = (self.aggregator(window), before..wanted.rows.len());
            wanted.shares.push(Share { aggregator, rows, data });
        }
    }

    fn swap_notices(&self, wanted: &Wanted, next: u64, heard: &mut [Notice]) -> Result<()> {
        let mut told = vec![Notice { next, ..Notice::zeroed() }; heard.len()];
        for Share { aggregator, rows, .. } in &wanted.shares {
            let Range { start, end } = rows::span(&wanted.rows[rows.clone()]);
            told[*aggregator] = Notice { rows: rows.len() as u64, start, end, next };
        }
        let call = Collective::Alltoall { bytes: size_of::<Notice>() }.into();
        let views = [Raw::of(cast_slice(&told)), Raw::of_mut(cast_slice_mut(heard))];
        // SAFETY: they are two separate slices, borrowed until the call returns.
        Ok(unsafe { self.team.run_lent(&call, &views.map(Into::into)) }?)
    }

    /// Moves a round's data between the ranks and the windows. This rank's window has bytes up to the
    /// offset `end`. Returns how many of this rank's own bytes were moved.
    fn exchange(
        &self,
        wanted: &Wanted,
        heard: &[Notice],
        window: &mut Window<'_>,
        end: u64,
    ) -> Result<usize> {
        let (team, is_write) = (self.team, self.transfer.direction == Direction::Write);
        let (mut asked, mut served) = (Messages::new(team), Messages::new(team));
        let mut part_for = |rows: &[Row]| -> Result<Data> {
            Ok(window.part(rows)?.part(0, rows.iter().map(|row| row.size_before(end)).sum()))
        };

        // Every rank starts all its requests before it waits for anything, so none can deadlock.
        let (mut own, mut moved) = (None, 0);
        for share @ Share { aggregator, rows, data } in &wanted.shares {
            if *aggregator == team.rank() {
                own = Some(share);
                continue;
            }
            let rows = Raw::of(cast_slice(&wanted.rows[rows.clone()]));
            let data = self.transfer.data.part(data.start, data.len());
            moved += if is_write { data.size() } else { 0 };
            // SAFETY: `wanted` and the transfer outlive `asked`, and the transfer's data is valid for
            // its direction. No two shares have the same part of it.
            unsafe {
                asked.start(true, *aggregator, ROWS_TAG, rows.into())?;
                asked.start(is_write, *aggregator, DATA_TAG, data)?;
            }
        }

        let (mut rows, mut rows_in_flight) = (Vec::new(), 0);
        // Each aggregator begins with the rank after itself, so that they do not all ask the same one.
        let others = (team.rank() + 1..team.size()).chain(0..team.rank());
        for rank in others.filter(|&rank| heard[rank].rows > 0) {
            rows.resize(heard[rank].rows as usize, Row::zeroed());
            let from = team.selector(Some(rank), Some(ROWS_TAG))?;
            team.transport().recv(from, cast_slice_mut(&mut rows), None, Fit::Cut)?;
            // SAFETY: the window is borrowed for longer than `served` lives, and is not placed anew.
            // It is reached only through its parts meanwhile, which are never references.
            unsafe { served.start(!is_write, rank, DATA_TAG, part_for(&rows)?) }?;
            rows_in_flight += rows.len();
            if rows_in_flight >= ROWS_MAX {
                served.finish()?;
                rows_in_flight = 0;
            }
        }
        served.finish()?;
        if let Some(Share { rows, data, .. }) = own {
            let part = part_for(&wanted.rows[rows.clone()])?;
            moved += part.size();
            // SAFETY: the window has only just given the part.
            unsafe { self.transfer.copy(data.start, part) };
        }
        Ok(moved + asked.finish()?)
    }
}

/// What a rank wants of one round.
#[derive(Default)]
struct Wanted {
    rows: Vec<Row>,
    shares: Vec<Share>,
    /// The bytes of its data that this round and the earlier ones have.
    taken: usize,
}

/// What it wants of one window: some of those rows, and the part of its data that they hold.
struct Share {
    aggregator: Rank,
    rows: Range<usize>,
    data: Range<usize>,
}

/// Messages under way. Dropping it waits for them, so that none outlives its memory.
struct Messages<'a> {
    team: &'a Team,
    /// Each with whether it is a send.
    requests: Vec<(Request, bool)>,
}

impl<'a> Messages<'a> {
    fn new(team: &'a Team) -> Self {
        Self { team, requests: Vec::new() }
    }

    /// Starts to send `data` to `rank`, or to receive at most that much from it.
    ///
    /// # Safety
    /// `data` must be valid for that until this is finished or dropped.
    unsafe fn start(&mut self, is_send: bool, rank: Rank, tag: u32, data: Data) -> Result<()> {
        let (to, from) =
            (self.team.envelope(rank, tag)?, self.team.selector(Some(rank), Some(tag))?);
        // SAFETY: the caller keeps `data` valid until `finish`, which ends the request.
        let request = self.team.transport().attempt(|worker| unsafe {
            match is_send {
                true => worker.start_send(to, data, false),
                false => worker.start_recv(from, data, Fit::Cut),
            }
        })?;
        self.requests.push((request, is_send));
        Ok(())
    }

    /// Ends them all, and returns how many bytes were received.
    fn finish(&mut self) -> Result<usize> {
        let mut total = Ok(0);
        for (request, is_send) in self.requests.drain(..) {
            let status = self.team.transport().finish(request);
            let received = status.map(|status| if is_send { 0 } else { status.received });
            total = total.and_then(|total| Ok(total + received?));
        }
        total
    }
}

impl Drop for Messages<'_> {
    fn drop(&mut self) {
        let _ = self.finish(); // any are left only if an earlier error is being returned
    }
}
