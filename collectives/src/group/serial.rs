//! Groups as portable bytes: the format `FSGR`, in the framing of [`farside_datatype::wire`].
//!
//! Its words are `1 size first step` for evenly spaced job ranks, and `2 [rank]` for any others.

use super::{Form, Group};
use farside_datatype::wire::Format;
use farside_transport::{Rank, Result, error};

const FORMAT: Format = Format { name: "group", magic: *b"FSGR", version: 1 };

// The first word.
const EVEN: u64 = 1;
const TABLE: u64 = 2;

impl Group {
    /// Bytes from which [`from_bytes`](Self::from_bytes) makes the same group on any machine. Fails
    /// if they would be more than 256 MiB, which takes 33 million unevenly spaced members.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(match self.0 {
            Form::Even { first, step, size } => {
                FORMAT.write([EVEN, size as u64, first as u64, step as u64])
            }
            Form::Table(_) => {
                let members = self.job_ranks().map(|member| member as u64);
                FORMAT.write([TABLE, self.size() as u64].into_iter().chain(members))
            }
        }?)
    }

    /// The reverse of [`to_bytes`](Self::to_bytes), in a job of `job_size` ranks. Fails on bytes that
    /// describe no group or are of another version, and if the job lacks a member.
    pub fn from_bytes(bytes: &[u8], job_size: usize) -> Result<Self> {
        let member = |rank: i128| match u32::try_from(rank) {
            Ok(rank) if (rank as Rank) < job_size => Ok(rank as Rank),
            _ => {
                Err(error!(Argument, "the group has rank {rank}, which a job of {job_size} lacks"))
            }
        };
        FORMAT.read(bytes, |input| {
            let group = match input.word()? {
                EVEN => {
                    let size: u32 = input.unsigned()?;
                    let (first, step) = (input.word()?.into(), input.signed::<isize>()?);
                    if size == 0 {
                        return Ok(Self::EMPTY);
                    }
                    member(first + i128::from(size - 1) * step as i128)?;
                    (step != 0).then_some(Self::even(member(first)?, step, size as usize))
                }
                TABLE => Self::collect(input.list(|input, _| member(input.word()?.into()))?).ok(),
                _ => return Err(input.malformed("it is of no known kind").into()),
            };
            Ok(group.ok_or(input.malformed("it has a member twice"))?)
        })
    }
}
