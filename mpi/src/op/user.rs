//! A program's own operation, applied to the packed elements that the library moves.
//!
//! A function gets elements as its datatype lays them out, and aligned. Where they lie so already
//! it works on them there. Otherwise they are unpacked into a room, a batch at a time. A long
//! element in the program's own buffer is not packed first, and so needs no room.

use crate::datatype::{Datatype, Held};
use crate::error::Result;
use crate::handle::Handle;
use farside_collectives::{Operands, Operation};
use farside_datatype::Layout;
use farside_transport::{Data, Raw};
use std::ffi::c_int;

type Type = Handle<Datatype>;
pub type Plain<N> = unsafe extern "C" fn(*mut u8, *mut u8, *mut N, *mut Type);
pub type Typed = unsafe extern "C" fn(*mut u8, *mut Type, *mut u8, *mut Type, *mut i64);

/// The most bytes that a batch spans, unless one element spans more.
const BATCH_MAX: usize = 256 << 10;
/// The strictest alignment of a predefined datatype.
const ALIGN_MAX: usize = 16;

/// Each sets `inout = in op inout`.
#[derive(Clone, Copy)]
pub enum Function {
    Small(Plain<c_int>),
    Large(Plain<i64>),
    Typed(Typed),
}

/// A function, for one datatype.
pub struct Applied {
    function: Function,
    commutes: bool,
    datatype: Held,
    /// What the function gets packed elements as: `datatype`, or a type of its own that has no gaps.
    packed: Type,
    /// That of `packed`.
    layout: Layout,
}

impl Applied {
    pub fn new(function: Function, commutes: bool, datatype: &Datatype) -> Result<Self> {
        let packed = match function {
            Function::Typed(_) if datatype.layout.as_contiguous(2).is_none() => {
                datatype.without_gaps()?
            }
            _ => datatype.handle,
        };
        Ok(Self {
            function,
            commutes,
            datatype: datatype.hold(),
            packed,
            layout: packed.get()?.layout.clone(),
        })
    }

    /// Calls the function. `count` fits an `int`, since it is never more than a segment's.
    ///
    /// # Safety
    /// `left` must hold `count` elements of the type `packed`, and `total` as many of its own.
    unsafe fn call(&self, left: *mut u8, (total, mut total_type): (*mut u8, Type), count: usize) {
        // SAFETY: the program vouches for its function, and the caller for the elements.
        super::progress::without_progress(|| unsafe {
            match self.function {
                Function::Small(function) => {
                    function(left, total, &mut (count as c_int), &mut total_type)
                }
                Function::Large(function) => {
                    function(left, total, &mut (count as i64), &mut total_type)
                }
                Function::Typed(function) => {
                    function(
                        left,
                        &mut { self.packed },
                        total,
                        &mut total_type,
                        &mut (count as i64),
                    );
                }
            }
        })
    }

    /// The base of packed elements, if the function can take them where they are.
    fn base_of(&self, packed: Raw, count: usize) -> Option<*mut u8> {
        let base = packed.ptr().wrapping_offset(-self.layout.as_contiguous(count)?);
        let align = 1 << (self.layout.extent() as usize | ALIGN_MAX).trailing_zeros();
        base.addr().is_multiple_of(align).then_some(base)
    }

    /// Aligned bases in `room`, of which the first `wanted` each have space for `count` elements.
    fn bases_in(&self, room: &mut Vec<u8>, count: usize, wanted: usize) -> [*mut u8; 2] {
        let span = self.layout.span(count).expect("the program has that many");
        let each = span.len() + ALIGN_MAX;
        if room.len() < wanted * each {
            *room = vec![0; wanted * each]; // gaps in fresh pages take no memory
        }
        [0, each].map(|start| {
            let base = room.as_mut_ptr().wrapping_add(start).wrapping_offset(-span.start);
            base.wrapping_add(base.addr().wrapping_neg() % ALIGN_MAX)
        })
    }

    /// `packed` for the function: where it is, or else unpacked at `spare`.
    ///
    /// # Safety
    /// `packed` must hold `count` elements. Unless it has a base, `spare` must have room for them.
    unsafe fn present(&self, packed: Raw, count: usize, spare: *mut u8) -> *mut u8 {
        self.base_of(packed, count).unwrap_or_else(|| {
            // SAFETY: the caller passes `count` readable elements in `packed`, and room for them at
            // `spare`.
            unsafe { self.layout.unpack(spare, count, 0, packed.ptr(), packed.len()) };
            spare
        })
    }
}

impl Operation for Applied {
    fn operands(&self) -> Operands {
        // A datatype that is empty has no elements to reduce, of any size.
        Operands { size: self.layout.size().max(1), commutes: self.commutes }
    }

    fn runs_in_background(&self) -> bool {
        false
    }

    unsafe fn apply(&self, left: Raw, right: Raw, out: Raw, room: &mut Vec<u8>) {
        let size = self.layout.size();
        let batch = (BATCH_MAX / self.layout.extent().unsigned_abs().max(size)).max(1) * size;
        for start in (0..out.len()).step_by(batch) {
            let [left, right, out] = [left, right, out].map(|all| all.skip(start).take(batch));
            let count = out.len() / size;
            let direct = self.base_of(out, count).filter(|_| out.ptr() != left.ptr());
            let needs_room = direct.is_none() || self.base_of(left, count).is_none();
            let [first, second] =
                if needs_room { self.bases_in(room, count, 2) } else { [std::ptr::null_mut(); 2] };
            // SAFETY: the caller vouches for the packed elements, and the room holds as many.
            unsafe {
                let left = self.present(left, count, first);
                match direct {
                    Some(_) if out.ptr() == right.ptr() => {}
                    Some(_) => out.copy_from(right),
                    None => self.layout.unpack(second, count, 0, right.ptr(), right.len()),
                }
                self.call(left, (direct.unwrap_or(second), self.packed), count);
                if direct.is_none() {
                    self.layout.pack(second, count, 0, out.ptr(), out.len());
                }
            }
        }
    }

    fn takes_gaps(&self) -> bool {
        matches!(self.function, Function::Typed(_))
    }

    unsafe fn apply_spread(&self, left: Raw, total: &Data, room: &mut Vec<u8>) {
        let count = left.len() / self.layout.size();
        let total = total.first_instance().expect("it has gaps");
        // SAFETY: the caller vouches for the elements, and the room holds as many.
        unsafe {
            self.call(
                self.present(left, count, self.bases_in(room, count, 1)[0]),
                (total, self.datatype.handle()),
                count,
            )
        };
    }

    fn unpacks(&self) -> bool {
        !self.takes_gaps()
    }

    unsafe fn apply_to_one(&self, left: &Data, total: &Data, room: &mut Vec<u8>) {
        let bases = [left, total]
            .map(|data| data.first_instance().or_else(|| self.base_of(data.contiguous()?, 1)));
        let missing = bases.iter().filter(|base| base.is_none()).count();
        let mut spares = self.bases_in(room, 1, missing).into_iter();
        let mut unpacked = |data: &Data| {
            let (packed, spare) = data.contiguous().zip(spares.next()).expect("it was counted");
            // SAFETY: the caller vouches for the element, and the room holds it.
            unsafe { self.present(packed, 1, spare) }
        };
        let left = bases[0].unwrap_or_else(|| unpacked(left));
        let base = bases[1].unwrap_or_else(|| unpacked(total));
        // SAFETY: each base has one element, in the caller's valid operands or unpacked in the
        // room. The caller keeps `total` writable, so the result may be packed back into it.
        unsafe {
            self.call(left, (base, self.packed), 1);
            if let (None, Some(packed)) = (bases[1], total.contiguous()) {
                self.layout.pack(base, 1, 0, packed.ptr(), packed.len());
            }
        }
    }
}

impl Drop for Applied {
    fn drop(&mut self) {
        if self.packed != self.datatype.handle() {
            // SAFETY: the program saw it only during calls of its function.
            drop(unsafe { self.packed.free() });
        }
    }
}
