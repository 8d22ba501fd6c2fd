//! The work that a rank does on bytes that it has: copying and reducing, a segment at a time.
//!
//! Every function here takes a range within one segment.

use super::buffer::StepBuffer;
use super::edge::LINE;
use crate::algorithms::{NETWORK_SEGMENT, NODE_SEGMENT};
use crate::{Operation, Reducer, View};
use farside_datatype::Kernel;
use farside_transport::{Data, Raw, Result, error};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

enum Tool {
    None,
    Kernel(&'static Kernel),
    Custom(Arc<dyn Operation>),
}

pub(super) struct LocalOps {
    tool: Tool,
    /// For operands that have gaps. They grow in the first run, to a segment at most.
    packed: [Vec<u8>; 2],
    /// For the user's operation.
    room: Vec<u8>,
}

/// What a fold reduces the received elements with.
pub(super) struct Fold {
    pub with: StepBuffer,
    /// Whether `with` is the destination itself.
    pub is_total: bool,
    pub theirs_first: bool,
}

/// Where received bytes go.
pub(super) struct Sink {
    pub into: StepBuffer,
    pub fold: Option<Fold>,
}

fn sized(buffer: &mut Vec<u8>, len: usize) -> Raw {
    buffer.resize(buffer.len().max(len), 0);
    Raw::of_mut(&mut buffer[..len])
}

/// The bytes of `buffer`, packed into `spare` if they have gaps.
///
/// # Safety
/// That range of `buffer` must be valid for reads.
unsafe fn gathered(buffer: &StepBuffer, offset: usize, len: usize, spare: &mut Vec<u8>) -> Raw {
    buffer.run(offset, len).map(|run| run.bytes()).unwrap_or_else(|| {
        let packed = sized(spare, len);
        // SAFETY: the caller vouches for the buffer.
        unsafe { buffer.load(offset, packed) };
        packed
    })
}

/// Where whole elements begin, if they have no gaps and if they have.
fn start(data: &Data) -> [Option<*mut u8>; 2] {
    [data.contiguous().map(Raw::ptr), data.first_instance()]
}

/// Runs the user's code. Its panic must not unwind through a collective whose transfers go on.
#[inline(never)]
fn guarded(work: impl FnOnce()) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| error!(Argument, "the operation of a reduction panicked"))
}

impl LocalOps {
    pub fn new(reducer: Option<&Reducer>) -> Self {
        let tool = match reducer {
            None => Tool::None,
            Some(&Reducer::Builtin(element, op)) => {
                Tool::Kernel(Kernel::shared(element, op).expect("the call was checked"))
            }
            Some(Reducer::Custom(operation)) => Tool::Custom(operation.clone()),
        };
        Self { tool, packed: Default::default(), room: Vec::new() }
    }

    /// Reduces by the user's `operation`, until that is taken back.
    pub fn lend(&mut self, operation: Arc<dyn Operation>) {
        self.tool = Tool::Custom(operation);
    }

    /// Whether it has a user's operation.
    #[inline]
    pub fn is_lent(&self) -> bool {
        matches!(self.tool, Tool::Custom(_))
    }

    /// The user's operation, if it has one.
    pub fn take_back(&mut self) -> Option<Arc<dyn Operation>> {
        self.is_lent().then_some(())?;
        let Tool::Custom(operation) = std::mem::replace(&mut self.tool, Tool::None) else {
            return None;
        };
        Some(operation)
    }

    /// Frees its own buffers.
    pub fn shed(&mut self) {
        (self.packed, self.room) = Default::default();
    }

    #[inline]
    pub fn needs_caller(&self) -> bool {
        matches!(&self.tool, Tool::Custom(operation) if !operation.runs_in_background())
    }

    /// Whether a fold into `sink` can store its result in a second place as it goes.
    #[inline]
    pub fn can_echo(&self, sink: &Sink) -> bool {
        matches!(
            (sink, &self.tool),
            (
                Sink {
                    into: StepBuffer::Run(_),
                    fold: Some(Fold { with: StepBuffer::Run(_), .. })
                },
                Tool::Kernel(_)
            )
        )
    }

    /// # Safety
    /// The range must be valid for reads in `from`, and for writes in `into`.
    pub unsafe fn copy(
        &mut self,
        from: &StepBuffer,
        into: &StepBuffer,
        (offset, len): (usize, usize),
    ) {
        // SAFETY: the caller keeps this segment readable in `from` and writable in `into`.
        unsafe {
            match into.run(offset, len) {
                Some(run) => from.load(offset, run.bytes()),
                None => into.store(offset, gathered(from, offset, len, &mut self.packed[0])),
            }
        }
    }

    /// # Safety
    /// The range must be whole elements, valid for reads in `left` and `right` and for writes in `into`,
    /// which is one of them or apart from both. A buffer with gaps must be the collective's own.
    pub unsafe fn combine(
        &mut self,
        buffers @ [left, right, into]: &[StepBuffer; 3],
        (offset, len): (usize, usize),
    ) -> Result<()> {
        // Only a single element makes a segment so long, and a packed copy of it is worth avoiding.
        if len > NETWORK_SEGMENT
            && let Tool::Custom(operation) = &self.tool
            && operation.unpacks()
            && buffers.iter().all(StepBuffer::is_one_piece)
            && let [left, right, total] = buffers.each_ref().map(|buffer| buffer.data(offset, len))
            && start(&right) == start(&total)
        {
            // SAFETY: the caller keeps the element readable in `left` and writable in `total`, which is
            // also the right operand. An operand with gaps lies in the collective's own buffers.
            return guarded(|| unsafe { operation.apply_to_one(&left, &total, &mut self.room) });
        }
        let [first, second] = &mut self.packed;
        // SAFETY: the caller keeps this segment readable in both operands and writable in `into`.
        // An operand with gaps is packed at the start of its own spare.
        unsafe {
            let operands =
                [gathered(left, offset, len, first), gathered(right, offset, len, second)];
            self.reduce(operands, into, offset)
        }
    }

    /// Copies or reduces `incoming`, which belongs at `offset`. An `echo` gets the result too.
    ///
    /// # Safety
    /// `incoming` and its range of the fold's operand must be valid for reads. That range of the
    /// destination, and `echo`, must be valid for writes.
    #[inline(always)]
    pub unsafe fn absorb(
        &mut self,
        sink: &Sink,
        offset: usize,
        incoming: Raw,
        echo: Option<Raw>,
    ) -> Result<()> {
        let len = incoming.len();
        // SAFETY: the caller keeps `incoming` and the fold's operand readable, and the destination
        // and `echo` writable. A schedule's operand is its destination, or apart from it.
        unsafe {
            match (&sink.into, &sink.fold, &self.tool) {
                (StepBuffer::Run(into), None, _) => {
                    into.bytes().slice(offset, len).copy_from(incoming)
                }
                (
                    StepBuffer::Run(into),
                    Some(Fold { with: StepBuffer::Run(with), theirs_first, .. }),
                    Tool::Kernel(kernel),
                ) => {
                    let ours = with.bytes().slice(offset, len).ptr();
                    let into = into.bytes().slice(offset, len).ptr();
                    let (left, right) =
                        if *theirs_first { (incoming.ptr(), ours) } else { (ours, incoming.ptr()) };
                    match echo {
                        None => kernel.apply(left, right, into, len),
                        Some(echo) => {
                            kernel.apply_twice(left, right, into, echo.slice(0, len).ptr(), len)
                        }
                    }
                }
                _ => return self.absorb_any(sink, offset, incoming),
            }
        }
        Ok(())
    }

    /// The same for bytes that are this rank's alone, until their sender overwrites them.
    ///
    /// # Safety
    /// The sink's range and `echo` must be valid. `incoming` must be valid for reads and writes,
    /// and nobody else may write it meanwhile.
    #[inline(always)]
    pub unsafe fn consume(
        &mut self,
        sink: &Sink,
        offset: usize,
        incoming: Raw,
        echo: Option<Raw>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the sink's segment and `echo` valid. `incoming` is writable and
        // this rank's alone, so its lines may be claimed.
        unsafe {
            match (&sink.into, &sink.fold) {
                (StepBuffer::Run(into), None) if incoming.len() >= LINE => {
                    into.bytes().skip(offset).take_from(incoming)
                }
                _ => self.absorb(sink, offset, incoming, echo).map(|()| incoming.claim())?,
            }
        }
        Ok(())
    }

    /// # Safety
    /// `theirs` and its range of the fold's operand must be valid for reads, and that of `into` for
    /// writes.
    #[inline(never)]
    unsafe fn absorb_any(
        &mut self,
        Sink { into, fold }: &Sink,
        offset: usize,
        theirs: Raw,
    ) -> Result<()> {
        let len = theirs.len();
        // SAFETY: the caller keeps `theirs` and the fold's operand readable, and the destination
        // writable. Only a receive buffer is both written and has gaps.
        unsafe {
            let Some(Fold { with, is_total, theirs_first }) = fold else {
                into.store(offset, theirs);
                return Ok(());
            };
            if let (Tool::Custom(operation), StepBuffer::Apart(_), true) =
                (&self.tool, into, theirs_first)
                && operation.takes_gaps()
            {
                if !is_total {
                    into.store(offset, gathered(with, offset, len, &mut self.packed[0]));
                }
                return guarded(|| {
                    operation.apply_spread(theirs, &into.data(offset, len), &mut self.room)
                });
            }
            let ours = gathered(with, offset, len, &mut self.packed[1]);
            self.reduce(if *theirs_first { [theirs, ours] } else { [ours, theirs] }, into, offset)
        }
    }

    /// An operand may be in `packed`, but only at its start.
    ///
    /// # Safety
    /// The operands must be equally many whole elements, valid for reads. Their range of `into`
    /// must be valid for writes, and be one of them or apart from both.
    unsafe fn reduce(
        &mut self,
        [left, right]: [Raw; 2],
        into: &StepBuffer,
        offset: usize,
    ) -> Result<()> {
        let len = left.len();
        let run = into.run(offset, len).map(|run| run.bytes());
        let spare = &mut self.packed[1];
        let in_spare =
            [left, right].into_iter().find(|it| it.ptr().addr() == spare.as_ptr().addr());
        let out = run.or(in_spare).unwrap_or_else(|| sized(spare, len));
        // SAFETY: the caller keeps the operands readable and this segment of `into` writable. `out`
        // is that segment or the spare, and is an operand or apart from both.
        unsafe {
            self.apply([left, right], out)?;
            if run.is_none() {
                into.store(offset, out);
            }
        }
        Ok(())
    }

    /// Reduces two runs into a third, which is one of them or apart from both.
    ///
    /// # Safety
    /// The three must be equally many whole elements: the operands valid for reads, and `out` for
    /// writes.
    #[inline(always)]
    pub unsafe fn apply(&mut self, [left, right]: [Raw; 2], out: Raw) -> Result<()> {
        // SAFETY: the caller passes equally many whole elements in each, with the operands readable
        // and `out` writable. `out` is an operand, or apart from both.
        unsafe {
            match &self.tool {
                Tool::Kernel(kernel) => kernel.apply(left.ptr(), right.ptr(), out.ptr(), out.len()),
                Tool::Custom(operation) => {
                    guarded(|| operation.apply(left, right, out, &mut self.room))?
                }
                Tool::None => unreachable!("only reductions reduce"),
            }
        }
        Ok(())
    }
}

impl Reducer {
    /// Sets `total[i] = left[i] op total[i]`, within this rank.
    ///
    /// # Safety
    /// The two must be apart, and equally many whole elements: valid for reads, and `total` for writes.
    #[inline(always)]
    pub unsafe fn reduce_locally(&self, [left, total]: &[View; 2]) -> Result<()> {
        if let &Self::Builtin(element, op) = self
            && let Ok(kernel) = Kernel::shared(element, op)
            && let Some((left, total)) = left.as_run().zip(total.as_run())
        {
            // SAFETY: the caller keeps `left` readable and `total` writable, apart and equally long.
            unsafe { kernel.apply(left.ptr(), total.ptr(), total.ptr(), total.len()) };
            return Ok(());
        }
        // SAFETY: the caller keeps `left` readable and `total` writable, apart and equally long.
        unsafe { self.reduce_by_segments(left, total) }
    }

    /// Packing and the user's operations need room, which this bounds.
    ///
    /// # Safety
    /// The two must be apart, and equally many whole elements: valid for reads, and `total` for writes.
    #[inline(never)]
    unsafe fn reduce_by_segments(&self, left: &View, total: &View) -> Result<()> {
        self.check()?;
        let (len, piece) = (total.size(), NODE_SEGMENT.next_multiple_of(self.operands().size));
        let mut ops = LocalOps::new(Some(self));
        let buffers = [left, total, total].map(|view| StepBuffer::of(view.clone()));
        // SAFETY: the caller vouches for the buffers, and each range is a segment of them.
        (0..len)
            .step_by(piece)
            .try_for_each(|at| unsafe { ops.combine(&buffers, (at, piece.min(len - at))) })
    }
}
