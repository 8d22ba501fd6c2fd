//! How a datatype was made: the arguments of its constructor, and what follows from them.
//!
//! Invariant: [`Recipe::new`] checks everything, so a call and a decoder get the same checks. Recipes
//! nest without limit, because levels such as `MPI_Type_dup` add nothing to a layout; so nothing that
//! walks or drops them recurses.

use super::predefined::{self, Basic};
use super::shape;
use crate::abi::*;
use crate::error::Result;
use farside_datatype::{Element, Layout};
use std::ffi::c_int;
use std::sync::Arc;

/// One call of a constructor.
pub struct Call {
    pub combiner: c_int,
    /// Whether it was a `_c` form.
    pub is_large: bool,
    /// Its integers and arrays of them, in order. A predefined type has its handle here.
    pub numbers: Vec<i64>,
    pub types: Vec<Arc<Recipe>>,
}

pub struct Recipe {
    pub call: Call,
    pub layout: Layout,
    /// The element type of all its values, if they have only one and it can be reduced.
    pub element: Option<Element>,
    /// Its basic type, or `None` for a derived type.
    pub basic: Option<Basic>,
    /// The bytes of one instance in external32, which is never more than its size.
    pub external_size: usize,
}

impl Recipe {
    pub fn new(call: Call) -> Result<Arc<Self>> {
        let basic = call.basic()?;
        let (layout, is_number, external_size) = match basic {
            Some(it) => (it.element.into(), it.is_number, it.external.size()),
            None => {
                let layout = shape::layout(&call)?;
                let parts = || (0..call.types.len()).map(|index| call.part(index, &layout));
                let is_number = parts().all(|(part, count)| count == 0 || part.element.is_some());
                let external_size = parts().map(|(part, count)| count * part.external_size).sum();
                (layout, is_number, external_size)
            }
        };
        let element = layout.element().filter(|_| is_number);
        Ok(Arc::new(Self { call, layout, element, basic, external_size }))
    }

    /// Calls `visit` with each stretch of one basic type in `count` instances, in packed order, and
    /// with the number of its values. The packed size of `count` instances must not overflow.
    pub fn for_each_stretch(
        &self,
        count: usize,
        mut visit: impl FnMut(Basic, usize) -> Result<()>,
    ) -> Result<()> {
        // Each recipe, how many instances of it are left, and the part that the next is at.
        let mut stack = vec![(self, count, 0)];
        while let Some((recipe, left, index)) = stack.pop() {
            let Self { call, layout, basic, .. } = recipe;
            if left == 0 || layout.size() == 0 {
                continue;
            }
            if let Some(basic) = *basic {
                visit(basic, left)?;
                continue;
            }
            let (part, each) = call.part(index, layout);
            match call.types.len() {
                1 => stack.push((part, left * each, 0)),
                parts if index + 1 < parts => {
                    stack.extend([(recipe, left, index + 1), (part, each, 0)])
                }
                _ => stack.extend([(recipe, left - 1, 0), (part, each, 0)]),
            }
        }
        Ok(())
    }
}

impl Call {
    /// Its basic type, if it is a predefined type or a Fortran kind.
    fn basic(&self) -> Result<Option<Basic>> {
        const UNDEFINED: i64 = MPI_UNDEFINED as i64;
        let handle = match (self.combiner, &self.numbers[..], &self.types[..]) {
            (MPI_COMBINER_NAMED, &[handle], []) => Some(handle as usize),
            (MPI_COMBINER_F90_INTEGER, &[UNDEFINED], []) => None,
            (MPI_COMBINER_F90_INTEGER, &[digits], []) => predefined::integer_kind(digits),
            (MPI_COMBINER_F90_REAL | MPI_COMBINER_F90_COMPLEX, &[digits, range], []) => {
                let kind = predefined::real_kind(digits, range);
                let kind = kind.filter(|_| [digits, range] != [UNDEFINED; 2]);
                kind.map(|it| it[usize::from(self.combiner == MPI_COMBINER_F90_COMPLEX)])
            }
            _ => return Ok(None),
        };
        handle.and_then(predefined::describe).map(Some).ok_or_else(|| match self.combiner {
            MPI_COMBINER_NAMED => error!(MPI_ERR_TYPE, "{:x?} is no predefined type", self.numbers),
            _ => error!(
                MPI_ERR_ARG,
                "no Fortran kind suits {:?}. Integers have up to 38 digits; reals have up to 33, and \
                 a range of 4931, and only one of the two may be MPI_UNDEFINED",
                self.numbers
            ),
        })
    }

    /// The input type at `index`, and how many instances of it there are in one instance of `layout`,
    /// the call's result. An empty type counts as 0.
    fn part(&self, index: usize, layout: &Layout) -> (&Recipe, usize) {
        let part = &*self.types[index];
        let count = match (part.layout.size(), self.combiner) {
            (0, _) => 0,
            (_, MPI_COMBINER_STRUCT) => self.numbers[1 + index] as usize,
            (size, _) => layout.size() / size,
        };
        (part, count)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        while let Some(part) = self.types.pop() {
            if let Some(mut unused) = Arc::into_inner(part) {
                self.types.append(&mut unused.call.types);
            }
        }
    }
}
