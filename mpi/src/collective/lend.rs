//! From a call's checked arguments to the views that a collective is lent.
//!
//! A view is written where it will be used. To move a new one, the processor would wait for all
//! earlier stores, and among those are the last call's to a peer's cache lines.

use super::prelude::*;
use farside_transport::Raw;
use std::mem::ManuallyDrop;

/// What describes one buffer of a collective.
pub trait Lend {
    /// Its bytes, if a glance shows that they have no gaps.
    fn run(&self) -> Option<Raw>;

    /// Replaces an empty view.
    fn lend(self, view: &mut View) -> Result<()>;
}

impl Lend for Buffer<'_> {
    #[inline(always)]
    fn run(&self) -> Option<Raw> {
        self.dense()
    }

    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        #[inline(never)]
        fn fill(base: *mut u8, count: usize, of: &Datatype, view: &mut View) -> Result<()> {
            let buffer = Buffer { base, count, datatype: of, dense_size: of.dense_size() };
            buffer.data().map(|data| *view = data.into())
        }
        fill(self.base, self.count, self.datatype, view)
    }
}

impl Lend for View {
    #[inline(always)]
    fn run(&self) -> Option<Raw> {
        None
    }

    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        *view = self;
        Ok(())
    }
}

/// `None` is no buffer.
impl<L: Lend> Lend for Option<L> {
    #[inline(always)]
    fn run(&self) -> Option<Raw> {
        match self {
            Some(buffer) => buffer.run(),
            None => Some(Raw::EMPTY),
        }
    }

    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        self.map_or(Ok(()), |it| it.lend(view))
    }
}

/// No buffer.
pub const NOTHING: Option<Buffer<'_>> = None;

/// Runs `work` on the views of a send and a receive buffer. It is compiled apart for two runs, which
/// own nothing and stay in registers.
#[inline(always)]
pub fn lending(
    (send, recv): (impl Lend, impl Lend),
    work: impl FnOnce(&[View; 2]) -> Result<()>,
) -> Result<()> {
    if let (Some(send), Some(recv)) = (send.run(), recv.run()) {
        return work(&ManuallyDrop::new([send.into(), recv.into()]));
    }
    let mut views = [View::empty(), View::empty()];
    send.lend(&mut views[0])?;
    recv.lend(&mut views[1])?;
    work(&views)
}
