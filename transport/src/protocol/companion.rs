//! What a worker keeps for the layer that runs collectives on it.

use super::Worker;
use crate::Memory;
use std::any::{Any, TypeId};

/// A value of any type. Its type is kept beside it, so that a look at that takes no virtual call.
pub(super) struct Companion {
    kind: TypeId,
    value: Box<dyn Any + Send>,
}

impl Companion {
    pub fn of<T: Any + Send>(value: T) -> Self {
        Self { kind: TypeId::of::<T>(), value: Box::new(value) }
    }
}

impl Worker<'_> {
    /// A value that lasts as long as this worker, and that its lock protects. There is one at a time:
    /// asking for another type replaces it. It must hold no handle of the worker.
    #[inline(always)]
    pub fn companion<T: Any + Send + Default>(&mut self) -> &mut T {
        if self.companion.kind != TypeId::of::<T>() {
            self.replace_companion::<T>();
        }
        // SAFETY: `kind` is the type of `value`, since only `Companion::of` sets them, and it is `T`.
        unsafe { &mut *std::ptr::from_mut(&mut *self.companion.value).cast() }
    }

    #[cold]
    fn replace_companion<T: Any + Send + Default>(&mut self) {
        self.companion = Companion::of(T::default());
    }

    /// `len` bytes of the arena, if it has room. They hold what their last user left there.
    pub fn carve_scratch(&self, len: usize) -> Option<Memory> {
        self.state.node.arena().carve(len).map(|block| Memory::carved(block, len))
    }
}
