//! A persistent neighbour exchange, whose buffers come face by face.

use crate::{Collective, Comm, Plan, Pod, Result};
use farside_collectives::schedule::Peer;
use farside_transport::{Watch, Watched, future_by};
use std::iter::Enumerate;
use std::slice::Iter;

/// A [`Plan`] that swaps one *face* with each neighbour in a [`Cart`](crate::Cart) or a
/// [`Graph`](crate::Graph). It has the same phases, and lends each buffer as [`Faces`].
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
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub struct Exchange<T> {
    plan: Plan<T>,
    /// For each face, its length and whether it has a neighbour.
    sent: Box<[(usize, bool)]>,
    received: Box<[(usize, bool)]>,
}

impl<T: Pod> Exchange<T> {
    pub(crate) fn new(comm: &Comm, send_lens: &[usize], recv_lens: &[usize]) -> Result<Self> {
        let faces = |lens: &[usize], peers: &[Option<Peer>]| {
            lens.iter().zip(peers).map(|(&len, peer)| (len, peer.is_some())).collect()
        };
        let neighbours = comm.0.neighbours()?;
        Ok(Self {
            plan: comm.plan(&Collective::neighbour_alltoall(comm, send_lens, recv_lens)?)?,
            sent: faces(send_lens, &neighbours.targets),
            received: faces(recv_lens, &neighbours.sources),
        })
    }

    /// The faces to send. See [`Plan::send_buf`].
    #[inline]
    pub fn send_buf(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.send_buf()?, &self.sent))
    }

    /// The faces that were received. See [`Plan::recv_buf`].
    #[inline]
    pub fn recv_buf(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.recv_buf()?, &self.received))
    }

    /// Both at once. See [`Plan::buffers`].
    #[inline]
    pub fn buffers(&mut self) -> Result<(Faces<'_, T>, Faces<'_, T>)> {
        let (send, recv) = self.plan.buffers()?;
        Ok((Faces::new(send, &self.sent), Faces::new(recv, &self.received)))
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
        Ok(Faces::new(self.plan.wait_recv()?, &self.received))
    }

    /// See [`Plan::test`].
    #[inline]
    pub fn test(&mut self) -> Result<bool> {
        self.plan.test()
    }

    /// See [`Plan::wait`].
    #[inline]
    pub fn wait(&mut self) -> Result<Faces<'_, T>> {
        Ok(Faces::new(self.plan.wait()?, &self.received))
    }
}

#[doc(hidden)]
impl<T: Pod> Watched for Exchange<T> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.plan.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<()> {
        self.plan.conclude()
    }
}

future_by! { impl [T: Pod] Exchange<T> => (); }

/// The faces of one buffer of an [`Exchange`], as (side, elements). Sides with no neighbour are
/// skipped. In a graph, a side is a place in the list of targets or of sources.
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
