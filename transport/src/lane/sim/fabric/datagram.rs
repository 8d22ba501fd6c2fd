//! Unreliable datagrams. Their sends complete in order, whatever becomes of them on the wire.

use super::memory::{Access, Span};
use super::nic::{JUNK, Slot};
use super::pair::Status;
use super::{Fabric, Step};
use crate::lane::sim::{Buffer, Completion, GRH_LEN, Port, Receives, misuse};
use crate::{Rank, Result};

/// The smallest MTU.
const DATAGRAM_MAX: usize = 256;

/// How late a straggler can be, in nanoseconds: long enough for its sender to have repeated it.
const STRAGGLE_MAX: u64 = 200_000_000;

/// A datagram on the wire.
#[derive(Clone)]
pub struct Datagram {
    to: Rank,
    number: u32,
    bytes: Vec<u8>,
}

impl Fabric {
    pub fn post_datagram(
        &mut self,
        rank: Rank,
        id: u64,
        to: &Port,
        number: u32,
        from: Buffer,
    ) -> Result<()> {
        let nic = &mut self.nics[rank];
        let (depth, span) = (nic.depths()?.datagrams, Span::local(from));
        nic.require(
            nic.datagrams_taken < depth,
            format_args!("all {depth} datagram slots await a polled completion"),
        )?;
        nic.require(
            span.len <= DATAGRAM_MAX,
            format_args!("a datagram has at most {DATAGRAM_MAX} bytes, not {}", span.len),
        )?;
        nic.require(
            to.global || !nic.port.global,
            format_args!("its port needs a global routing header"),
        )?;
        if let Err(why) = nic.memory.check(span, Access::LocalRead) {
            misuse(format_args!("sim{rank} cannot send a datagram from there: {why}"));
        }
        nic.datagrams.push_back((id, span, *to, number));
        nic.datagrams_taken += 1;
        self.after(self.profile.transmit, Step::Emit(rank));
        Ok(())
    }

    pub(super) fn emit(&mut self, rank: Rank) {
        let nic = &mut self.nics[rank];
        if nic.failure.is_some() {
            return;
        }
        let (id, span, to, number) = nic.datagrams.pop_front().expect("each step has a datagram");
        let bytes = nic.memory.read(span, Access::LocalRead);
        let status = if bytes.is_ok() { 0 } else { Status::LocalProtection as u32 };
        let completion = Completion { id, status, queue_pair: nic.datagram_number, len: 0 };
        self.complete(rank, completion, Slot::Datagram);
        let (Ok(bytes), Some(to)) = (bytes, self.route(&to)) else { return };
        if !self.share_a_partition(rank, to)
            || self.is_cut(rank, to)
            || self.rng.u8(..100) < self.profile.loss
        {
            return;
        }
        let datagram = Datagram { to, number, bytes };
        if self.rng.u8(..100) < self.profile.repeats {
            let latest = STRAGGLE_MAX >> self.rng.u32(..20);
            let due = self.now + self.rng.u64(..latest);
            self.at(due, Step::Deliver(datagram.clone()));
        }
        self.after(self.profile.datagram, Step::Deliver(datagram));
    }

    pub(super) fn deliver(&mut self, Datagram { to, number, bytes }: &Datagram) {
        let nic = &mut self.nics[*to];
        if nic.failure.is_some() || nic.datagram_number != *number {
            return;
        }
        let Some((id, span)) = nic.receives(Receives::Datagram).posted.pop_front() else { return };
        let packet = [&[JUNK; GRH_LEN], &bytes[..]].concat();
        let (status, len) = if packet.len() > span.len {
            (Status::LocalLength as u32, 0)
        } else if nic.memory.check(span, Access::LocalWrite).is_err() {
            (Status::LocalProtection as u32, 0)
        } else {
            nic.memory.write(span, &packet);
            (0, packet.len() as u32)
        };
        let completion = Completion { id, status, queue_pair: *number, len };
        self.complete(*to, completion, Slot::Receive(Receives::Datagram));
    }
}
