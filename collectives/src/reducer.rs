//! What a reduction does to two elements: a built-in operation, or the user's own.

use crate::Operands;
use bytemuck::Pod;
use farside_datatype::{Element, Kernel, Layout, Op};
use farside_transport::{Data, Raw, Result};
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

/// The operation of a reduction.
#[derive(Clone)]
pub enum Reducer {
    /// One of the SIMD kernels.
    Builtin(Element, Op),
    /// The user's.
    Custom(Arc<dyn Operation>),
}

/// An associative operation on packed elements. It runs inside the library, and must not use it.
pub trait Operation: Send + Sync {
    /// The size of an element, and whether the order of two matters.
    fn operands(&self) -> Operands;

    /// Whether the library's own thread may run it. If not, a collective with it advances only
    /// during its rank's calls.
    fn runs_in_background(&self) -> bool {
        true
    }

    /// Sets `out[i] = left[i] op right[i]`. It may use `room` as it likes.
    ///
    /// # Safety
    /// The three must be equally many whole elements, valid for this, with any alignment. `out`
    /// must be either equal to an operand or apart from it.
    unsafe fn apply(&self, left: Raw, right: Raw, out: Raw, room: &mut Vec<u8>);

    /// Whether it implements [`Operation::apply_spread`].
    fn takes_gaps(&self) -> bool {
        false
    }

    /// Sets `total[i] = left[i] op total[i]`, where `total` has gaps.
    ///
    /// # Safety
    /// The two must be apart, valid, and equally many whole elements. `total` must be a part of the
    /// collective's receive buffer.
    unsafe fn apply_spread(&self, _left: Raw, _total: &Data, _room: &mut Vec<u8>) {
        unreachable!("it takes no gaps")
    }

    /// Whether it works on elements as the collective's buffers lay them out, and so implements
    /// [`Operation::apply_to_one`].
    fn unpacks(&self) -> bool {
        false
    }

    /// Sets `total = left op total` for one element.
    ///
    /// # Safety
    /// The two must be apart, valid, and one whole element each. One with gaps must be a part of the
    /// collective's buffers.
    unsafe fn apply_to_one(&self, _left: &Data, _total: &Data, _room: &mut Vec<u8>) {
        unreachable!("it works on packed elements")
    }
}

impl Reducer {
    /// The operation `combine(left, right)`. Unless it `commutes`, lower ranks are always on the left.
    pub fn from_fn<T: Pod>(
        commutes: bool,
        combine: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Self {
        const { assert!(size_of::<T>() > 0, "an element has at least one byte") };
        Self::Custom(Arc::new(Closure { combine, commutes, element: PhantomData }))
    }

    /// A built-in operation on the packed form of a layout, in which pairs have no padding.
    #[inline(always)]
    pub fn packed(element: Element, op: Op) -> Result<Self> {
        if element.packed_size() == element.size() {
            return Ok(Self::Builtin(element, op));
        }
        Self::on_pairs(element, op)
    }

    #[cold]
    fn on_pairs(element: Element, op: Op) -> Result<Self> {
        static MADE: [[OnceLock<Arc<Pairs>>; 2]; Element::ALL.len()] =
            [const { [const { OnceLock::new() }; 2] }; Element::ALL.len()];
        // Pairs have two operations, and any other fails here.
        let kernel = Kernel::shared(element, op)?;
        let made = &MADE[element as usize - 1][usize::from(op == Op::MaxLoc)];
        Ok(Self::Custom(
            made.get_or_init(|| Pairs { kernel, layout: element.into() }.into()).clone(),
        ))
    }

    /// Fails if it is a built-in operation that its element does not have.
    pub fn check(&self) -> Result<()> {
        match *self {
            Self::Builtin(element, op) => Ok(Kernel::shared(element, op).map(drop)?),
            Self::Custom(_) => Ok(()),
        }
    }

    /// What algorithms may know of it.
    #[inline]
    pub fn operands(&self) -> Operands {
        match self {
            Self::Builtin(element, _) => Operands { size: element.size(), commutes: true },
            Self::Custom(operation) => operation.operands(),
        }
    }
}

/// What ranks can compare of it.
impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(element, op) => write!(f, "{op} of {element}"),
            Self::Custom(_) => write!(f, "a user's operation"),
        }
    }
}

struct Closure<T, F> {
    combine: F,
    commutes: bool,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Pod, F: Fn(T, T) -> T + Send + Sync> Operation for Closure<T, F> {
    fn operands(&self) -> Operands {
        Operands { size: size_of::<T>(), commutes: self.commutes }
    }

    unsafe fn apply(&self, left: Raw, right: Raw, out: Raw, _: &mut Vec<u8>) {
        let count = out.len() / size_of::<T>();
        let [left, right, out] = [left, right, out].map(|bytes| bytes.ptr().cast::<T>());
        for index in 0..count {
            // SAFETY: the index is within all three, and any bytes are a valid `T`.
            unsafe {
                let (left, right) = (left.add(index), right.add(index));
                let result = (self.combine)(left.read_unaligned(), right.read_unaligned());
                out.add(index).write_unaligned(result);
            }
        }
    }
}

/// A kernel on pairs that travel without their padding.
struct Pairs {
    kernel: &'static Kernel,
    layout: Layout,
}

impl Operation for Pairs {
    fn operands(&self) -> Operands {
        Operands { size: self.layout.size(), commutes: true }
    }

    unsafe fn apply(&self, left: Raw, right: Raw, out: Raw, room: &mut Vec<u8>) {
        let count = out.len() / self.layout.size();
        let len = count * self.kernel.element().size();
        room.resize(room.len().max(2 * len), 0);
        let (first, second) = (room.as_mut_ptr(), room.as_mut_ptr().wrapping_add(len));
        // SAFETY: the caller vouches for the packed pairs, and the room holds twice as many padded.
        unsafe {
            self.layout.unpack(first, count, 0, left.ptr(), left.len());
            self.layout.unpack(second, count, 0, right.ptr(), right.len());
            self.kernel.apply(first, second, second, len);
            self.layout.pack(second, count, 0, out.ptr(), out.len());
        }
    }
}
