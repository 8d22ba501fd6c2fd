//! From a call's checked arguments to the views that a collective is lent.
//!
//! A view is written where it will be used. To move a new one, the processor would wait for all
//! earlier stores, and among those are the last call's to a peer's cache lines.

use super::prelude::*;

/// What describes one buffer of a collective.
pub trait Lend {
    /// Replaces an empty view.
    fn lend(self, view: &mut View) -> Result<()>;
}

impl Lend for Buffer<'_> {
    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        #[cold]
        #[inline(never)]
        fn with_layout(base: *mut u8, count: usize, of: &Datatype, view: &mut View) -> Result<()> {
            let buffer = Buffer { base, count, datatype: of, dense_size: 0 };
            buffer.data().map(|data| *view = data.into())
        }
        match self.dense() {
            Some(bytes) => *view = bytes.into(),
            None => with_layout(self.base, self.count, self.datatype, view)?,
        }
        Ok(())
    }
}

impl Lend for View {
    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        *view = self;
        Ok(())
    }
}

/// `None` is no buffer.
impl<L: Lend> Lend for Option<L> {
    #[inline(always)]
    fn lend(self, view: &mut View) -> Result<()> {
        self.map_or(Ok(()), |it| it.lend(view))
    }
}

/// No buffer.
pub const NOTHING: Option<Buffer<'_>> = None;

/// Runs `work` on the views of a send and a receive buffer.
#[inline(always)]
pub fn lending(
    (send, recv): (impl Lend, impl Lend),
    work: impl FnOnce(&[View; 2]) -> Result<()>,
) -> Result<()> {
    let mut views = [View::empty(), View::empty()];
    send.lend(&mut views[0])?;
    recv.lend(&mut views[1])?;
    work(&views)
}
