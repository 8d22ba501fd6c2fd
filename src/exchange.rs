//! A persistent neighbour exchange, whose buffers come face by face.

use crate::{Plan, Pod, Result};
use farside_collectives::algorithms::Side;
use farside_collectives::{Collective, Team};
use std::iter::Enumerate;
use std::slice::Iter;

/// A [`Plan`] that swaps one *face* with each neighbour in a [`Cart`](crate::Cart). It has the same
/// phases, and lends each buffer as [`Faces`].
///
/// ```
/// # use farside::Boundary::Periodic;
/// # farside::run(|world| {
/// let ring = world.cartesian([0], [Periodic])?;
/// let mut halo = ring.plan_exchange::<u32>(&[3, 3])?;
/// halo.start_recv()?; // neighbours may write from here on
/// for (side, face) in halo.send_buf()? {
///     face.fill(side as u32);
/// }
/// halo.start()?;
/// for (side, face) in halo.wait_recv()? {
///     assert_eq!(face, [1 - side as u32; 3]); // what left by the neighbour's opposite side
/// }
/// halo.wait()?;
/// # farside::Result::Ok(()) }).unwrap();
/// ```
pub struct Exchange<T> {
    plan: Plan<T>,
    /// For each side, its length and whether it has a neighbour.
    sides: Box<[(usize, bool)]>,
}

impl<T: Pod> Exchange<T> {
    pub(crate) fn new(team: &Team, sides: &[Side], lens: &[usize]) -> Result<Self> {
        Ok(Self {
            plan: Plan::new(team, Collective::Exchange(sides))?,
            sides: lens.iter().zip(sides).map(|(&len, side)| (len, side.rank.is_some())).collect(),
        })
    }

    /// The faces to send. See [`Plan::send_buf`].
    #[inline]
    pub fn send_buf(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.send_buf()?, &self.sides))
    }

    /// The faces that were received. See [`Plan::recv_buf`].
    #[inline]
    pub fn recv_buf(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.recv_buf()?, &self.sides))
    }

    /// Both at once. See [`Plan::buffers`].
    #[inline]
    pub fn buffers(&mut self) -> Result<(Faces<'_, T>, Faces<'_, T>)> {
        let (send, recv) = self.plan.buffers()?;
        Ok((Faces::new(send, &self.sides), Faces::new(recv, &self.sides)))
    }

    /// See [`Plan::start_recv`].
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.plan.start_recv()
    }

    /// See [`Plan::start`].
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.plan.start()
    }

    /// See [`Plan::test_recv`].
    #[inline]
    pub fn test_recv(&mut self) -> Result<bool> {
        self.plan.test_recv()
    }

    /// See [`Plan::wait_recv`].
    #[inline]
    pub fn wait_recv(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.wait_recv()?, &self.sides))
    }

    /// See [`Plan::wait`].
    #[inline]
    pub fn wait(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.wait()?, &self.sides))
    }
}

/// The faces of one buffer of an [`Exchange`], as (side, elements). Sides with no neighbour are
/// skipped.
pub struct Faces<'a, T> {
    rest: &'a mut [T],
    sides: Enumerate<Iter<'a, (usize, bool)>>,
}

impl<'a, T> Faces<'a, T> {
    #[inline]
    fn new(buffer: &'a mut [T], sides: &'a [(usize, bool)]) -> Self {
        Self { rest: buffer, sides: sides.iter().enumerate() }
    }
}

impl<'a, T> Iterator for Faces<'a, T> {
    type Item = (usize, &'a mut [T]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.sides.find_map(|(side, &(len, has_neighbour))| {
            let face = self.rest.split_off_mut(..len)?;
            has_neighbour.then_some((side, face))
        })
    }
}
