//! The kernels of a process, each selected once.

use std::sync::OnceLock;

use super::Kernel;
use crate::{Element, Error, Op};

static KERNELS: [[OnceLock<Kernel>; Op::ALL.len()]; Element::ALL.len()] =
    [const { [const { OnceLock::new() }; Op::ALL.len()] }; Element::ALL.len()];

impl Kernel {
    /// As [`Kernel::new`], but after the first call only a lookup.
    #[doc(hidden)]
    #[inline(always)]
    pub fn shared(element: Element, op: Op) -> Result<&'static Self, Error> {
        #[cold]
        fn select(slot: &OnceLock<Kernel>, element: Element, op: Op) -> Result<&Kernel, Error> {
            let kernel = Kernel::new(element, op)?;
            Ok(slot.get_or_init(|| kernel))
        }

        let slot = &KERNELS[element as usize - 1][op as usize - 1];
        slot.get().map_or_else(|| select(slot, element, op), Ok)
    }
}
