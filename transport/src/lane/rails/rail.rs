//! A further rail. It connects to the peer's rail that has the same place, and only reads and writes.

use crate::lane::network::{Channel, Event, Network, Rdma, Transfer};
use crate::lane::verbs::VerbsLane;
use crate::{Error, Rank, Result};
use rustc_hash::FxHashMap;

/// How many peers a rail calls before any has answered. Each call to a port that it cannot reach holds
/// a queue pair for minutes, and on RoCE waits for ARP.
const TRIAL_CALLS: u64 = 4;

/// What a rail has to report about a peer.
pub(super) enum News {
    /// The shares up to this mark are over.
    Reached(u64),
    /// The connection is gone: by this error, or else because the peer has finished.
    Ended(Option<Error>),
}

/// Gives a lane as much of `rest` as it has room for, and advances that.
///
/// # Safety
/// `rest.local` must be valid until the operation completes or the lane is dropped.
pub(super) unsafe fn feed(
    lane: &mut VerbsLane,
    channel: Channel,
    rest: &mut Transfer,
    serial: u64,
) -> Result<()> {
    while !rest.local.is_empty() {
        // SAFETY: the caller keeps the memory valid until the operation completes.
        match unsafe { lane.transfer(channel, rest, serial) }? {
            0 => break,
            taken => rest.advance(taken),
        }
    }
    Ok(())
}

pub(super) struct Rail {
    pub lane: VerbsLane,
    channels: FxHashMap<Rank, Channel>,
    /// By channel.
    ranks: Vec<Rank>,
    calls: u64,
    /// The last mark that a share was given.
    mark: u64,
    /// Channels whose last shares only a flush can end, for which there has been no room.
    unflushed: Vec<Channel>,
}

impl Rail {
    pub fn new(lane: VerbsLane) -> Self {
        let (channels, ranks, unflushed) = Default::default();
        Self { lane, channels, ranks, calls: 0, mark: 0, unflushed }
    }

    /// The channel to `rank`, if it can take a share now. Otherwise this starts to connect, if
    /// queue pairs are plentiful. So a further rail never has this rank close a connection for it.
    pub fn reach(&mut self, rank: Rank, address: &[u8]) -> Result<Option<Channel>> {
        if let Some(&channel) = self.channels.get(&rank) {
            self.lane.reconnect_if_room(channel)?;
            return Ok(self.lane.stands(channel).then_some(channel));
        }
        let is_trusted = self.calls < TRIAL_CALLS + 2 * self.lane.stats().connections;
        if is_trusted && self.lane.has_room_to_spare() {
            self.calls += 1;
            self.channels.insert(rank, self.lane.connect(rank, address)?);
            self.ranks.push(rank);
        }
        Ok(None)
    }

    /// Starts as much of `share` as there is room for. Returns how many bytes that was, and the mark
    /// that is [reached](News::Reached) once they are in place.
    ///
    /// # Safety
    /// The local memory must be valid until then, or until the rail is dropped.
    pub unsafe fn start(&mut self, channel: Channel, share: Transfer) -> Result<(usize, u64)> {
        // A write's own completion does not prove that it is visible, and so stands for no mark.
        let (mut rest, mark) = (share, self.mark + 1);
        let reported = if share.op == Rdma::Read { mark } else { 0 };
        // SAFETY: the caller keeps the memory valid until the mark, which no earlier request reports.
        unsafe { feed(&mut self.lane, channel, &mut rest, reported) }?;
        let taken = share.local.len() - rest.local.len();
        self.mark = mark;
        let is_reported = reported == mark && rest.local.is_empty();
        if taken > 0 && !is_reported && !self.unflushed.contains(&channel) {
            self.unflushed.push(channel);
            self.flush()?;
        }
        Ok((taken, mark))
    }

    fn flush(&mut self) -> Result<()> {
        for at in (0..self.unflushed.len()).rev() {
            if self.lane.flush(self.unflushed[at], self.mark)? {
                self.unflushed.swap_remove(at);
            }
        }
        Ok(())
    }

    pub fn poll(&mut self, mut sink: impl FnMut(Rank, News)) -> Result<bool> {
        let Self { lane, channels, ranks, .. } = self;
        let busy = lane.poll(&mut |event| match event {
            Event::Opened { channel, rank } => {
                channels.insert(rank, channel);
                ranks.push(rank);
            }
            Event::Completed { channel, serial } => sink(ranks[channel], News::Reached(serial)),
            Event::Broken { channel, error } => sink(ranks[channel], News::Ended(Some(error))),
            Event::Finished { channel } => sink(ranks[channel], News::Ended(None)),
            Event::Frame { .. } | Event::Warned { .. } => {}
        })?;
        self.flush().map(|()| busy)
    }
}
