//! What a worker keeps for the layer that runs collectives on it.

use super::Worker;
use crate::Memory;
use std::any::Any;

impl Worker<'_> {
    /// A value that lasts as long as this worker, and that its lock protects. There is one at a time:
    /// asking for another type replaces it. It must hold no handle of the worker.
    #[inline]
    pub fn companion<T: Any + Send + Default>(&mut self) -> &mut T {
        if !self.companion.is::<T>() {
            self.replace_companion::<T>();
        }
        self.companion.downcast_mut().expect("it is of that type")
    }

    #[cold]
    fn replace_companion<T: Any + Send + Default>(&mut self) {
        self.companion = Box::<T>::default();
    }

    /// `len` bytes of the arena, if it has room. They hold what their last user left there.
    pub fn carve_scratch(&self, len: usize) -> Option<Memory> {
        self.state.node.arena().carve(len).map(|block| Memory::carved(block, len))
    }
}
