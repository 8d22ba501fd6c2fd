//! Datatypes: a layout, with what MPI keeps beside it.

mod construct;
mod envelope;
mod external;
mod held;
mod pack;
mod predefined;
mod recipe;
mod serial;
mod shape;

pub use self::external::{Saved, conversion_buffer};
pub use self::held::Held;
pub use self::predefined::{Basic, is_number, plain_element};

use self::held::Holds;
use self::recipe::{Call, Recipe};
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::attribute::Attributes;
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use crate::name::Name;
use farside_datatype::{Element, Layout};
use parking_lot::Mutex;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

type New = Out<Handle<Datatype>>;

/// What an `MPI_Datatype` names. Whatever outlives a call keeps a clone of the layout.
pub struct Datatype {
    pub layout: Layout,
    /// What all its values are, if that is one thing that can be reduced.
    pub element: Option<Element>,
    pub handle: Handle<Self>,
    recipe: Arc<Recipe>,
    committed: AtomicBool,
    /// See [`Datatype::dense_size`].
    dense_size: AtomicU32,
    attributes: Attributes,
    name: Name,
    holds: Holds,
}

impl Object for Datatype {
    const KIND: Kind = Kind::DATATYPE;
    own_table!(Datatype);

    fn predefined(handle: usize) -> Option<Self> {
        let name = Name::new(predefined::describe(handle)?.name);
        let call = Call {
            combiner: MPI_COMBINER_NAMED,
            is_large: false,
            numbers: vec![handle as i64],
            types: Vec::new(),
        };
        Some(Self { name, ..Self::new(Handle::from_raw(handle), Recipe::new(call).ok()?, true) })
    }
}

impl Datatype {
    fn new(handle: Handle<Self>, recipe: Arc<Recipe>, committed: bool) -> Self {
        let (layout, element) = (recipe.layout.clone(), recipe.element);
        let (attributes, name, holds) = Default::default();
        let new = Self {
            layout,
            element,
            handle,
            recipe,
            committed: false.into(),
            dense_size: 0.into(),
            attributes,
            name,
            holds,
        };
        if committed {
            new.commit();
        }
        new
    }

    /// Settles what every call that moves data would otherwise work out from the layout.
    fn commit(&self) {
        if self.layout.as_contiguous(2) == Some(0) && i32::try_from(self.layout.size()).is_ok() {
            self.dense_size.store(self.layout.size() as u32, Relaxed);
        }
        self.committed.store(true, Relaxed);
    }

    /// Its size, if it is committed and an array of it is one run of bytes from the array's address,
    /// as with most predefined types. It is 0 for any other type, and for one of 2 GiB or more.
    #[inline(always)]
    pub fn dense_size(&self) -> usize {
        self.dense_size.load(Relaxed) as usize
    }

    /// A new handle for a derived type. Any other has just one, which is never freed.
    fn create(recipe: Arc<Recipe>, committed: bool) -> Result<Handle<Self>> {
        static KINDS: Mutex<BTreeMap<(c_int, Vec<i64>), usize>> = Mutex::new(BTreeMap::new());
        let Call { combiner, numbers, .. } = &recipe.call;
        if recipe.basic.is_none() {
            return Handle::create(|handle| Self::new(handle, recipe, committed));
        }
        if *combiner == MPI_COMBINER_NAMED {
            return Ok(Handle::from_raw(numbers[0] as usize));
        }
        Ok(Handle::from_raw(match KINDS.lock().entry((*combiner, numbers.clone())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(Handle::create(|it| Self::new(it, recipe, true))?.raw())
            }
        }))
    }

    /// A new type for the packed form of one instance: a row of its one basic type, or else of bytes.
    pub fn without_gaps(&self) -> Result<Handle<Self>> {
        let mut unit = &self.recipe;
        while let Some(part) =
            unit.call.types.iter().find(|it| it.layout.element() == self.layout.element())
        {
            unit = part;
        }
        if unit.basic.is_none() || unit.layout.as_contiguous(2).is_none() {
            unit = &Handle::<Self>::from_raw(MPI_BYTE).get()?.recipe;
        }
        let (numbers, types) =
            (vec![(self.layout.size() / unit.layout.size()) as i64], vec![unit.clone()]);
        let call = Call {
            combiner: MPI_COMBINER_CONTIGUOUS,
            is_large: numbers[0] > c_int::MAX.into(),
            numbers,
            types,
        };
        Self::create(Recipe::new(call)?, true)
    }

    fn attribute(&self, key: c_int) -> Result<Option<*mut c_void>> {
        self.attributes.get::<Self>(key)
    }

    #[inline(always)]
    pub fn check_committed(&self) -> Result<()> {
        if self.committed.load(Relaxed) {
            return Ok(());
        }
        Err(error!(MPI_ERR_TYPE, "the datatype is not committed. Call MPI_Type_commit first"))
    }
}

fn give_bounds(first: Out<Aint>, len: Out<Aint>, bounds: [isize; 2]) -> Result<()> {
    first.set(bounds[0] as Aint);
    len.give(bounds[1] as Aint)
}

export!(
    fn MPI_Type_commit(datatype: &mut Handle<Datatype>) -> Result<()> {
        datatype.named("datatype")?.commit();
        Ok(())
    }

    fn MPI_Type_dup(oldtype: &Datatype, newtype: New) -> Result<()> {
        let types = vec![oldtype.recipe.clone()];
        let call = Call { combiner: MPI_COMBINER_DUP, is_large: false, numbers: Vec::new(), types };
        let mut copy = Datatype::create(Recipe::new(call)?, oldtype.committed.load(Relaxed))?;
        let copied = oldtype.attributes.copy_to(oldtype.handle, &copy.get()?.attributes);
        if copied.is_err() {
            let _ = copy.get()?.attributes.clear(copy); // the first error is the one to report
            // SAFETY: nothing borrows it.
            unsafe { Datatype::release(&mut copy) }?;
        }
        newtype.set(copy);
        copied
    }

    fn MPI_Type_free(datatype: &mut Handle<Datatype>) -> Result<()> {
        datatype.check_created()?;
        let Datatype { recipe, attributes, .. } = datatype.named("datatype")?;
        if recipe.basic.is_some() {
            return Err(error!(MPI_ERR_TYPE, "the type of a Fortran kind cannot be freed"));
        }
        attributes.clear(*datatype)?;
        // SAFETY: nothing here borrows it any more, and requests have their own layouts.
        unsafe { Datatype::release(datatype) }
    }

    fn MPI_Type_size<N>(datatype: &Datatype, size: Out<N>) -> Result<()> {
        size.give(N::or_undefined(datatype.layout.size()))
    }

    fn MPI_Type_size_x(datatype: &Datatype, size: Out<i64>) -> Result<()> {
        MPI_Type_size(datatype, size)
    }

    fn MPI_Type_get_extent<N>(datatype: &Datatype, lb: Out<Aint>, extent: Out<Aint>) -> Result<()> {
        give_bounds(lb, extent, [datatype.layout.lower_bound(), datatype.layout.extent()])
    }

    fn MPI_Type_get_extent_x(datatype: &Datatype, lb: Out<i64>, extent: Out<i64>) -> Result<()> {
        MPI_Type_get_extent::<i64>(datatype, lb, extent)
    }

    fn MPI_Type_get_true_extent<N>(
        datatype: &Datatype,
        lb: Out<Aint>,
        extent: Out<Aint>,
    ) -> Result<()> {
        give_bounds(lb, extent, [datatype.layout.true_lower_bound(), datatype.layout.true_extent()])
    }

    fn MPI_Type_get_true_extent_x(
        datatype: &Datatype,
        lb: Out<i64>,
        extent: Out<i64>,
    ) -> Result<()> {
        MPI_Type_get_true_extent::<i64>(datatype, lb, extent)
    }

    fn MPI_Type_set_name(datatype: &Datatype, name: &CStr) -> Result<()> {
        datatype.name.set(name);
        Ok(())
    }

    fn MPI_Type_get_name(
        datatype: Handle<Datatype>,
        #[len(MPI_MAX_OBJECT_NAME)] name: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(match datatype.raw() {
            MPI_DATATYPE_NULL => name.text("MPI_DATATYPE_NULL"),
            _ => datatype.named("datatype")?.name.get(name),
        })
    }
);

attribute_calls! {
    datatype: Datatype, keyval => MPI_Type_create_keyval, MPI_Type_free_keyval,
    MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr
}

integer_forms!(Datatype: MPI_Type_toint, MPI_Type_fromint; MPI_Type_c2f, MPI_Type_f2c);
