//! Making communicators from communicators.

use crate::{Comm, Group, Result};

/// New communicators. Only [`Comm::split`] communicates or waits.
///
/// ```
/// # farside::run(|world| {
/// let half = world.split(Some(world.rank() % 2), 0)?.expect("every rank has a colour");
/// assert_eq!(half.rank(), world.rank() / 2);
///
/// let workers = world.create(&world.group().exclude([0])?)?;
/// assert_eq!(workers.is_none(), world.rank() == 0);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    /// The ranks of this communicator.
    pub fn group(&self) -> &Group {
        self.0.group()
    }

    /// The same ranks in a new context, such as a library needs for traffic of its own. Collective.
    pub fn dup(&self) -> Self {
        Self(self.0.dup())
    }

    /// The ranks that pass the same colour, in order of key and then of rank. A rank with no colour
    /// gets no communicator. Collective.
    pub fn split(&self, colour: Option<usize>, key: i64) -> Result<Option<Self>> {
        Ok(self.0.split(colour, key)?.map(Self))
    }

    /// The ranks that share memory with this one, in their present order. Collective.
    pub fn split_by_node(&self) -> Self {
        Self(self.0.split_by_node())
    }

    /// The ranks of `group` in its order, if this rank is one of them. Collective; but ranks may
    /// pass disjoint groups, if the members of each all pass it.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        Ok(self.0.create(group)?.map(Self))
    }

    /// As [`Comm::create`], but collective over `group` only. Threads that make communicators of
    /// one group at once must use different tags.
    pub fn create_group(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        Ok(self.0.create_group(group, tag)?.map(Self))
    }
}
