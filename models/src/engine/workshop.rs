//! Stands in for the engine's `spot` and `workshop`: bytes with no gaps, which are only copied.

use crate::library::{Local, Raw, Result};

pub enum Spot {
    Run(Local),
    Ring(Local),
}

impl Spot {
    pub fn room(&self) -> Option<Local> {
        let (Self::Run(Local(room)) | Self::Ring(Local(room))) = self;
        Some(Local(*room))
    }

    pub fn wraps(&self) -> bool {
        matches!(self, Self::Ring(_))
    }

    pub fn run(&self, offset: usize, len: usize) -> Option<Local> {
        let (Self::Run(Local(room)) | Self::Ring(Local(room))) = self;
        Some(Local(room.slice(offset % room.len(), len)))
    }

    pub unsafe fn load(&self, offset: usize, out: Raw) {
        // SAFETY: a model's buffers outlive its threads.
        unsafe { out.copy_from(self.run(offset, out.len()).unwrap().0) }
    }
}

pub struct Sink {
    pub into: Spot,
    pub fold: Option<()>,
}

pub struct Workshop;

impl Workshop {
    pub fn can_echo(&self, _: &Sink) -> bool {
        false
    }

    pub unsafe fn absorb(&mut self, to: &Sink, at: usize, from: Raw, _: Option<Raw>) -> Result<()> {
        // SAFETY: a model's buffers outlive its threads.
        unsafe { to.into.run(at, from.len()).unwrap().0.copy_from(from) };
        Ok(())
    }

    pub unsafe fn consume(
        &mut self,
        to: &Sink,
        at: usize,
        from: Raw,
        _: Option<Raw>,
    ) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.absorb(to, at, from, None).map(|()| from.claim()) }
    }
}
