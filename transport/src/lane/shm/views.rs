//! Wide mappings of a neighbour's shared file, each of which serves many small parts of it.
//!
//! View `n` starts at `n * SPACING`, and overlaps the next by [`BLOCK_MAX`]. So any part that is no
//! longer than a block of the arena lies inside one view, and reaching it again takes no system call.

use crate::Raw;
use crate::memory::arena::BLOCK_MAX;
use crate::memory::headroom::Need;
use crate::memory::mapping::Mapping;
use rustix::io::Errno;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

const SPACING: u64 = 4 << 20;

/// How many views are kept while nothing uses them: enough for an arena of the default size.
const KEPT_MAX: usize = 12;

#[derive(Default)]
pub(crate) struct Views {
    /// By their number, the oldest first.
    kept: Vec<(u64, Arc<Mapping>)>,
    /// The file is known to be this long. It cannot shrink.
    file_len: u64,
}

impl Views {
    /// The `len` bytes at `offset` of `file`, and the mapping that keeps them valid. They lie inside
    /// the file, so they never raise SIGBUS.
    pub fn part(
        &mut self,
        file: BorrowedFd<'_>,
        offset: u64,
        len: usize,
        need: Need,
    ) -> Result<(Raw, Arc<Mapping>), Errno> {
        let end = offset.saturating_add(len as u64);
        if end > self.file_len {
            self.file_len = rustix::fs::fstat(file)?.st_size as u64;
        }
        if end > self.file_len {
            return Err(Errno::RANGE);
        }
        let wide = (len <= BLOCK_MAX).then(|| self.view(file, offset / SPACING, need));
        let (skip, mapping) = match wide {
            Some(Ok(view)) => ((offset % SPACING) as usize, view),
            // It is too long for a view, or the address space is too short.
            _ => {
                let skip = offset as usize % rustix::param::page_size();
                (skip, Arc::new(Mapping::shared(file, offset - skip as u64, skip + len, need)?))
            }
        };
        Ok((mapping.bytes().slice(skip, len), mapping))
    }

    fn view(
        &mut self,
        file: BorrowedFd<'_>,
        number: u64,
        need: Need,
    ) -> Result<Arc<Mapping>, Errno> {
        if let Some((_, view)) = self.kept.iter().rfind(|(known, _)| *known == number) {
            return Ok(view.clone());
        }
        let view =
            Arc::new(Mapping::shared(file, number * SPACING, SPACING as usize + BLOCK_MAX, need)?);
        if self.kept.len() == KEPT_MAX {
            self.kept.remove(0);
        }
        self.kept.push((number, view.clone()));
        Ok(view)
    }
}
