//! Recently used parts of other ranks' shared files, kept mapped for the next message from there.
//!
//! A shared file never uses an offset twice, so an old window can be useless but never wrong.

use super::node::Member;
use crate::memory::mapping::Mapping;
use crate::{Rank, Raw};

const WINDOWS_MAX: usize = 64;

/// As (owner, offset, mapping), the most recently used last.
#[derive(Default)]
pub(crate) struct Windows(Vec<(Rank, u64, Mapping)>);

impl Windows {
    /// The `len` bytes at `offset` of a member's shared file, valid until the next call.
    pub fn view(&mut self, member: &Member, offset: u64, len: usize) -> Option<Raw> {
        let within = |(owner, start, mapping): &(Rank, u64, Mapping)| {
            let skip = offset.checked_sub(*start).filter(|_| *owner == member.rank)?;
            mapping.bytes().get(skip.try_into().ok()?, len)
        };
        let window = match self.0.iter().rposition(|window| within(window).is_some()) {
            Some(at) => self.0.remove(at),
            None => {
                let skip = offset % rustix::param::page_size() as u64;
                let mapping = member.map(offset - skip, len.checked_add(skip as usize)?).ok()?;
                if self.0.len() == WINDOWS_MAX {
                    self.0.remove(0);
                }
                (member.rank, offset - skip, mapping)
            }
        };
        self.0.push(window);
        self.0.last().and_then(within)
    }
}
