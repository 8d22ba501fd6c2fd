//! The three kinds of exposed memory behind one interface, and the passing of keys.
//!
//! A job's seed picks a [`Style`] for its regions, so that every case also meets the separate memory
//! model and the foreign byte order. Over shared memory, a case that exposes memory runs in all three
//! styles.

use farside::{Access, ByteOrder, Comm, Key, Pod, Rank, Region, Remote, Result, Scalar};
use farside::{Separate, Word};
use std::cell::{Cell, RefCell};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Foreign,
    Separate,
}

pub const STYLES: [Style; 3] = [Style::Plain, Style::Foreign, Style::Separate];

thread_local! {
    /// The style of the job in which this thread is a rank.
    pub static STYLE: Cell<Style> = const { Cell::new(Style::Plain) };
    /// Whether the case has read `STYLE`.
    pub static STYLE_MATTERS: Cell<bool> = const { Cell::new(false) };
}

fn is_in(style: Style) -> bool {
    STYLE_MATTERS.set(true);
    STYLE.get() == style
}

/// The tag of the messages that carry keys. Cases use lower ones.
const KEY: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, Hash)]
pub enum Kind {
    Vector,
    Buffer,
    Borrowed,
}

pub const KINDS: [Kind; 3] = [Kind::Vector, Kind::Buffer, Kind::Borrowed];

pub const ORDERS: [ByteOrder; 2] = [ByteOrder::NATIVE, ByteOrder::FOREIGN];

/// A [`Region`] of any kind.
pub trait Exposed<T> {
    fn key(&self) -> Key;
    fn contents(&self) -> Vec<T>;
    fn wait_until(&self, index: usize, least: T) -> Result<T>
    where
        T: Word;
}

impl<T: Pod, S> Exposed<T> for Region<T, S> {
    fn key(&self) -> Key {
        self.key()
    }

    fn contents(&self) -> Vec<T> {
        let mut contents = vec![T::zeroed(); self.len()];
        self.read(0, &mut contents).unwrap();
        contents
    }

    fn wait_until(&self, index: usize, least: T) -> Result<T>
    where
        T: Word,
    {
        self.wait_until(index, least)
    }
}

impl<T: Scalar> Exposed<T> for RefCell<Separate<T>> {
    fn key(&self) -> Key {
        self.borrow().key()
    }

    fn contents(&self) -> Vec<T> {
        self.borrow_mut().refresh(..).unwrap();
        self.borrow().to_vec()
    }

    fn wait_until(&self, index: usize, least: T) -> Result<T>
    where
        T: Word,
    {
        self.borrow().wait_until(index, least)
    }
}

impl Kind {
    /// As [`Kind::expose`], with the elements stored in `order`. Borrowed ones cannot have the other
    /// order, so there a vector stands in.
    pub fn expose_in<T: Scalar>(
        self,
        order: ByteOrder,
        world: &Comm,
        initial: &[T],
        access: Access,
        work: impl FnOnce(&dyn Exposed<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        if !order.is_foreign() && matches!(self, Self::Buffer) && is_in(Style::Separate) {
            // Peers reach its public copy as they would a buffer.
            let region = RefCell::new(world.expose_separate(initial.to_vec(), access)?);
            return work(&region).and_then(|()| region.into_inner().revoke());
        }
        if !order.is_foreign() {
            return self.expose_plainly(world, initial, access, work);
        }
        let swapped = |values: &[T]| {
            let mut values = values.to_vec();
            T::ELEMENT.swap_bytes(bytemuck::cast_slice_mut(&mut values));
            values
        };
        if let Self::Buffer = self {
            let mut buffer = world.allocate(initial.len())?;
            buffer.copy_from_slice(&swapped(initial));
            let region = world.expose_in_order(buffer, access, order);
            return work(&region).and_then(|()| Ok(swapped(&region.revoke()?)));
        }
        let region = world.expose_in_order(swapped(initial), access, order);
        work(&region).and_then(|()| Ok(swapped(&region.revoke()?)))
    }

    /// Exposes a copy of `initial` while `work` runs, and returns what it holds once revoked.
    pub fn expose<T: Scalar>(
        self,
        world: &Comm,
        initial: &[T],
        access: Access,
        work: impl FnOnce(&dyn Exposed<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        let is_foreign = !matches!(self, Self::Borrowed) && is_in(Style::Foreign);
        self.expose_in(ORDERS[usize::from(is_foreign)], world, initial, access, work)
    }

    /// The same in the unified model and this machine's byte order, whatever the style.
    pub fn expose_plainly<T: Scalar>(
        self,
        world: &Comm,
        initial: &[T],
        access: Access,
        work: impl FnOnce(&dyn Exposed<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        match self {
            Self::Vector => {
                let region = world.expose(initial.to_vec(), access);
                work(&region)?;
                region.revoke()
            }
            Self::Buffer => {
                let mut buffer = world.allocate(initial.len())?;
                buffer.copy_from_slice(initial);
                let region = world.expose(buffer, access);
                work(&region)?;
                Ok(region.revoke()?.to_vec())
            }
            Self::Borrowed => {
                let guard = [T::zeroed(); 3];
                let mut all = [&guard, initial, &guard].concat();
                let inner = guard.len()..guard.len() + initial.len();
                world.with_exposed(&mut all[inner.clone()], access, |region| work(region))?;
                let contents = all.drain(inner).collect();
                let guards: &[u8] = bytemuck::cast_slice(&all);
                assert!(guards.iter().all(|&byte| byte == 0), "a neighbour of the region changed");
                Ok(contents)
            }
        }
    }
}

/// The key that `owner` passes, on every rank. It goes round the ring, so most ranks have yet to
/// connect to the owner when they get it.
pub fn key_of(world: &Comm, owner: Rank, mut key: Key) -> Result<Key> {
    let (rank, size) = (world.rank(), world.size());
    if rank != owner {
        key = world.recv((rank + size - 1) % size, KEY)?;
    }
    if (rank + 1) % size != owner {
        world.send((rank + 1) % size, KEY, &[key])?;
    }
    Ok(key)
}

/// Every rank attaches the region of `owner`.
pub fn attach_one<T: Pod>(world: &Comm, owner: Rank, mine: &dyn Exposed<T>) -> Result<Remote<T>> {
    world.attach(key_of(world, owner, mine.key())?)
}

/// Every rank attaches every rank's region.
pub fn attach_all<T: Pod>(world: &Comm, mine: &dyn Exposed<T>) -> Result<Vec<Remote<T>>> {
    (0..world.size()).try_for_each(|rank| world.send(rank, KEY, &[mine.key()]))?;
    (0..world.size()).map(|rank| world.attach(world.recv(rank, KEY)?)).collect()
}

/// `len` elements from `index` on.
pub fn fetch<T: Pod>(remote: &Remote<T>, index: usize, len: usize) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); len];
    remote.get(index, &mut values).map(|()| values)
}

/// Sends an empty message, which [`hear`] waits for.
pub fn tell(world: &Comm, rank: Rank) -> Result<()> {
    world.send::<u8>(rank, KEY + 1, &[])
}

pub fn hear(world: &Comm, rank: Rank) -> Result<()> {
    world.recv::<()>(rank, KEY + 1)
}
