//! Put, get, signals, atomics and flush, on whichever path an attachment has.
//!
//! Each operation has the same contract, so it is stated once, here. The attachment and any
//! registered [`Local`] must come from this endpoint, and the local memory must stay valid and
//! registered until the ticket is done or the endpoint has closed.

use super::attachment::Path;
use super::link::{Body, LinkId, Ticket, Unflushed, Work};
use super::{Attachment, Endpoint};
use crate::frame::{Frame, Signal};
use crate::key::Usage;
use crate::lane::BODY_MAX;
use crate::lane::network::{Network, Rdma, RemoteAddress, Transfer};
use crate::service::{Call, word};
use crate::{Error, Raw, Result, Service, error};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

/// Up to this many bytes share their signal's frame even where RDMA could carry them: the copy
/// costs less than a second work request.
const RIDES_WITH_SIGNAL: usize = 1024;

/// Memory of this rank that an operation reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub(super) bytes: Raw,
    pub(super) key: Option<u64>,
}

impl Local {
    /// Where it is.
    #[inline]
    pub fn bytes(self) -> Raw {
        self.bytes
    }

    /// A part of it, as by [`Raw::slice`].
    #[inline]
    #[track_caller]
    pub fn slice(self, offset: usize, len: usize) -> Self {
        Self { bytes: self.bytes.slice(offset, len), ..self }
    }
}

/// Memory that is not registered.
impl From<Raw> for Local {
    #[inline]
    fn from(bytes: Raw) -> Self {
        Self { bytes, key: None }
    }
}

impl Signal {
    #[inline]
    pub(super) fn apply(self, word: &AtomicU64) {
        match self {
            Self::Set(value) => word.store(value, Release),
            Self::Add(value) => drop(word.fetch_add(value, SeqCst)),
        }
    }
}

impl Endpoint {
    #[inline]
    pub(super) fn admit(
        &self,
        to: &Attachment,
        usage: Usage,
        offset: usize,
        len: usize,
    ) -> Result<()> {
        if to.admits(usage, offset, len) {
            return Ok(());
        }
        Err(self.refusal(to, usage, offset, len))
    }

    #[inline]
    fn admit_word(&self, to: &Attachment, usage: Usage, offset: usize) -> Result<()> {
        self.admit(to, usage, offset, 8)?;
        if (offset + usize::from(to.grant.skew)).is_multiple_of(8) {
            return Ok(());
        }
        Err(error!(Argument, "atomics and signals need an address that is a multiple of 8"))
    }

    #[cold]
    fn refusal(&self, to: &Attachment, usage: Usage, offset: usize, len: usize) -> Error {
        let (owner, access, size) = (to.owner(), to.access(), to.size());
        if let Err(closed) = self.check() {
            closed
        } else if !to.is_live() {
            error!(
                Key,
                "rank {owner} has revoked this region. It must wait until its peers are done"
            )
        } else if !access.allows(usage) {
            let operation = match usage {
                Usage::Get => "a get",
                Usage::Put => "a put or signal",
                Usage::Atomic => "an atomic",
            };
            error!(
                Access,
                "rank {owner} exposed this region with Access::{access:?}, and {operation} needs \
                 other access, such as Access::Write"
            )
        } else {
            error!(Argument, "{len} bytes at {offset} are outside rank {owner}'s region of {size}")
        }
    }

    /// Starts to copy `from` to `offset` of a region. The ticket is for local completion.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline]
    pub unsafe fn put(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, from.bytes.len())?;
        self.mark_written(to.link, to.path);
        // SAFETY: the same contract, and the range was admitted.
        unsafe { self.write(to, offset, from) }
    }

    #[inline]
    unsafe fn write(&mut self, to: &Attachment, offset: usize, from: Local) -> Result<Ticket> {
        // SAFETY: the caller has admitted the range, and vouches for `from`.
        unsafe {
            match to.path {
                Path::Mapped(bytes) => {
                    bytes.slice(offset, from.bytes.len()).copy_from(from.bytes);
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(to.link, Rdma::Write, start, offset, from),
                Path::Served => self.send(to.link, Frame::Put(to.spot(offset)), from.bytes),
            }
        }
    }

    /// Starts to copy from `offset` of a region to `into`.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline]
    pub unsafe fn get(&mut self, from: &Attachment, offset: usize, into: Local) -> Result<Ticket> {
        let len = into.bytes.len();
        self.admit(from, Usage::Get, offset, len)?;
        // SAFETY: the range was admitted, and the caller vouches for `into`.
        unsafe {
            match from.path {
                Path::Mapped(bytes) => {
                    into.bytes.copy_from(bytes.slice(offset, len));
                    fence(Acquire); // it is complete, so later reads must not pass it
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) => self.rdma(from.link, Rdma::Read, start, offset, into),
                Path::Served => {
                    let request = Frame::Get { from: from.spot(offset), len: len as u64 };
                    self.send(from.link, request, Raw::EMPTY)?;
                    Ok(self.state.links.expect_reply(from.link, into.bytes))
                }
            }
        }
    }

    /// Starts a put, and then changes the word at `word.1` of `word.0`, a region of the same owner.
    /// An owner that loads the new value with Acquire sees the data.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline(always)]
    pub unsafe fn put_signal(
        &mut self,
        data: (&Attachment, usize),
        from: Local,
        (words, at): (&Attachment, usize),
        signal: Signal,
    ) -> Result<Ticket> {
        // SAFETY: the shortcuts check the ranges, and the caller vouches for `from`.
        unsafe {
            if let Some(target) = data.0.shortcut(Usage::Put, data.1, from.bytes.len())
                && let Some(word) = words.shortcut(Usage::Put, at, 8).and_then(|bytes| word(bytes))
                && data.0.link == words.link
                && !(matches!(signal, Signal::Add(_)) && self.has_puts_under_way(words.link))
            {
                target.copy_from(from.bytes);
                signal.apply(word);
                self.alert(words);
                return Ok(Ticket::DONE);
            }
            self.put_signal_by_frame(data, from, (words, at), signal)
        }
    }

    #[inline(never)]
    unsafe fn put_signal_by_frame(
        &mut self,
        (to, offset): (&Attachment, usize),
        from: Local,
        (words, at): (&Attachment, usize),
        signal: Signal,
    ) -> Result<Ticket> {
        let len = from.bytes.len();
        self.admit(to, Usage::Put, offset, len)?;
        self.admit_word(words, Usage::Put, at)?;
        if to.link != words.link {
            let (data, word) = (to.owner(), words.owner());
            return Err(error!(
                Argument,
                "the data goes to rank {data}, but its signal to rank {word}"
            ));
        }
        if matches!(signal, Signal::Add(_)) {
            self.mark_written(to.link, Path::Served);
            to.use_frames();
            words.use_frames();
        }
        // SAFETY: both ranges were admitted, and the caller vouches for `from`.
        unsafe {
            let frame = Frame::Signal { data: to.spot(offset), word: words.spot(at), signal };
            if len <= if matches!(to.path, Path::Served) { BODY_MAX } else { RIDES_WITH_SIGNAL } {
                return self.send(to.link, frame, from.bytes);
            }
            // A frame arrives after the link's earlier writes are visible.
            let written = self.write(to, offset, from)?;
            self.send(to.link, frame, Raw::EMPTY)?;
            Ok(written)
        }
    }

    /// Changes a word of a region, as [`Endpoint::put_signal`] does after its data.
    ///
    /// # Safety
    /// The attachment must come from this endpoint.
    #[inline]
    pub unsafe fn signal(&mut self, word: (&Attachment, usize), signal: Signal) -> Result<()> {
        // SAFETY: there is no local memory.
        unsafe { self.put_signal(word, Raw::EMPTY.into(), word, signal) }.map(drop)
    }

    /// Starts to add to the word at `offset`. What it held goes to `before`, which is 8 bytes.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline]
    pub unsafe fn fetch_add(
        &mut self,
        word: (&Attachment, usize),
        value: u64,
        before: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe { self.atomic(word, Rdma::FetchAdd(value), &Service::FETCH_ADD, [value, 0], before) }
    }

    /// Starts to replace the word at `offset` if it holds `expected`. What it held goes to
    /// `before`, which is 8 bytes.
    ///
    /// # Safety
    /// See the module's documentation.
    #[inline]
    pub unsafe fn compare_swap(
        &mut self,
        word: (&Attachment, usize),
        [expected, new]: [u64; 2],
        before: Raw,
    ) -> Result<Ticket> {
        let on_nic = Rdma::CompareSwap { expected, new };
        // SAFETY: the same contract.
        unsafe { self.atomic(word, on_nic, &Service::COMPARE_SWAP, [expected, new], before) }
    }

    #[inline(always)]
    unsafe fn atomic(
        &mut self,
        (to, offset): (&Attachment, usize),
        on_nic: Rdma,
        on_cpu: &Service,
        operands: [u64; 2],
        before: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the shortcut checks the range, and the caller vouches for `before`.
        unsafe {
            if let Some(target) = to.shortcut(Usage::Atomic, offset, 8)
                && (on_cpu.run)(Call { target, operands, input: Raw::EMPTY, output: before })
            {
                self.alert(to);
                return Ok(Ticket::DONE);
            }
            self.distant_atomic((to, offset), on_nic, on_cpu, operands, before)
        }
    }

    #[inline(never)]
    unsafe fn distant_atomic(
        &mut self,
        (to, offset): (&Attachment, usize),
        on_nic: Rdma,
        on_cpu: &Service,
        operands: [u64; 2],
        before: Raw,
    ) -> Result<Ticket> {
        self.admit_word(to, Usage::Atomic, offset)?;
        // SAFETY: the word was admitted, and the caller vouches for `before`.
        unsafe {
            match to.path {
                Path::Nic(start) if to.access() == crate::Access::Counter => {
                    self.rdma(to.link, on_nic, start, offset, before.slice(0, 8).into())
                }
                _ => self.run(on_cpu, (to, offset, 8), operands, Raw::EMPTY, before),
            }
        }
    }

    /// Starts a service on `len` bytes at `offset` of a writable region. `input` and `output` hold
    /// at most 8 KiB. With an output, the ticket is done once the service has
    /// run; without, once the input may be reused, and a flush covers the rest.
    ///
    /// # Safety
    /// See the module's documentation.
    pub unsafe fn call(
        &mut self,
        service: &Service,
        (to, offset, len): (&Attachment, usize, usize),
        operands: [u64; 2],
        input: Raw,
        output: Raw,
    ) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, len)?;
        if input.len().max(output.len()) > BODY_MAX {
            return Err(error!(Argument, "a service takes and gives at most {BODY_MAX} bytes"));
        }
        if output.is_empty() && to.mapped().is_none() {
            self.mark_written(to.link, Path::Served);
        }
        // SAFETY: the same contract, and the range was admitted.
        unsafe { self.run(service, (to, offset, len), operands, input, output) }
    }

    #[inline]
    unsafe fn run(
        &mut self,
        service: &Service,
        (to, offset, len): (&Attachment, usize, usize),
        operands: [u64; 2],
        input: Raw,
        output: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller has admitted the range, and vouches for `input` and `output`.
        unsafe {
            if let Path::Mapped(bytes) = to.path {
                if !(service.run)(Call {
                    target: bytes.slice(offset, len),
                    operands,
                    input,
                    output,
                }) {
                    return Err(error!(Argument, "service {} refused its arguments", service.id));
                }
                self.alert(to);
                return Ok(Ticket::DONE);
            }
            let (service, target) = (service.id, to.spot(offset));
            let (len, output_len) = (len as u64, output.len() as u64);
            let request = Frame::Serve { service, target, len, operands, output_len };
            let sent = self.send(to.link, request, input)?;
            Ok(if output.is_empty() {
                sent
            } else {
                self.state.links.expect_reply(to.link, output)
            })
        }
    }

    #[inline(never)]
    unsafe fn send(&mut self, link: LinkId, frame: Frame, body: Raw) -> Result<Ticket> {
        // SAFETY: the caller vouches for `body`.
        unsafe { self.submit(link, Work::Frame(frame, Body::Borrowed(body))) }
    }

    #[inline(never)]
    pub(super) unsafe fn rdma(
        &mut self,
        link: LinkId,
        op: Rdma,
        start: RemoteAddress,
        offset: usize,
        Local { bytes, key }: Local,
    ) -> Result<Ticket> {
        if bytes.is_empty() {
            return Ok(Ticket::DONE);
        }
        let inline = op == Rdma::Write && bytes.len() <= self.lanes.network().inline_max();
        let remote = RemoteAddress { address: start.address.wrapping_add(offset as u64), ..start };
        let transfer = Transfer { op, local: bytes, local_key: key.filter(|_| !inline), remote };
        // SAFETY: the caller vouches for `bytes`.
        unsafe { self.submit(link, Work::Transfer(transfer)) }
    }

    #[inline]
    pub(super) fn mark_written(&mut self, id: LinkId, path: Path) {
        let needs = match path {
            Path::Mapped(_) => return,
            Path::Nic(_) => Unflushed::Rdma,
            Path::Served => Unflushed::Served,
        };
        let link = &mut self.state.links[id];
        link.unflushed = link.unflushed.max(needs);
        if !std::mem::replace(&mut link.listed, true) {
            self.state.links.written.push(id);
        }
    }

    #[inline]
    fn has_puts_under_way(&self, id: LinkId) -> bool {
        let link = &self.state.links[id];
        link.unflushed != Unflushed::Nothing || !self.is_done(link.flush.0)
    }

    /// Starts to complete, in the owner's memory, all that this rank has put to that owner so far.
    #[inline]
    pub fn flush(&mut self, to: &Attachment) -> Result<Ticket> {
        self.check()?;
        fence(SeqCst);
        let link = &self.state.links[to.link];
        if link.unflushed == Unflushed::Nothing {
            Ok(link.flush.0)
        } else {
            self.flush_link(to.link)
        }
    }

    /// The same for every peer that was written to.
    pub(crate) fn flush_all(&mut self) -> Result<Vec<Ticket>> {
        self.check()?;
        fence(SeqCst);
        let mut tickets = Vec::new();
        for index in (0..self.state.links.written.len()).rev() {
            let id = self.state.links.written[index];
            if self.has_puts_under_way(id) {
                tickets.push(self.flush_link(id)?);
            } else {
                self.state.links[id].listed = false;
                self.state.links.written.swap_remove(index);
            }
        }
        Ok(tickets)
    }

    fn flush_link(&mut self, id: LinkId) -> Result<Ticket> {
        let link = &mut self.state.links[id];
        let (last, mut needs) = (link.flush, link.unflushed);
        link.unflushed = Unflushed::Nothing;
        if needs == Unflushed::Nothing {
            return Ok(last.0);
        }
        if !self.is_done(last.0) {
            needs = needs.max(last.1);
        }
        // SAFETY: none of this names any memory.
        let ticket = unsafe {
            if needs == Unflushed::Rdma {
                self.submit(id, Work::Flush)?
            } else {
                self.send(id, Frame::Flush, Raw::EMPTY)?;
                self.state.links.expect_reply(id, Raw::EMPTY)
            }
        };
        self.state.links[id].flush = (ticket, needs);
        Ok(ticket)
    }
}
