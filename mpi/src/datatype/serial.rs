//! Datatypes and groups as portable bytes.
//!
//! A datatype is a table of the calls that made it, each referring only to earlier ones, and decoding
//! makes those calls again. A type that is used several times is written once.
//!
//! In the framing of [`farside_datatype::wire`], the format `FSDT` is
//! `[combiner large [number] [call]]`, and its last entry is the whole type. `combiner` is the
//! constructor's `MPI_COMBINER_*` value in the standard ABI, and `large` is 1 for a `_c` form and
//! else 0. The numbers are its integer arguments and arrays in order, and the calls are the indices
//! of its datatypes. `MPI_COMBINER_NAMED` has one number: the type's handle in the standard ABI.

use super::envelope::Class;
use super::recipe::{Call, Recipe};
use super::{Datatype, New};
use crate::argument::{Out, OutArray};
use crate::error::{Error, Result};
use crate::group::{self, Group};
use crate::handle::Handle;
use farside_datatype::wire::{Format, Reader};
use std::collections::HashMap;
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

const FORMAT: Format = Format { name: "datatype", magic: *b"FSDT", version: 1 };

fn encode(root: &Recipe) -> Result<Vec<u8>> {
    let (mut words, mut indices) = (vec![0], HashMap::new());
    // Each recipe, and whether its parts have been written.
    let mut stack = vec![(root, false)];
    while let Some((recipe, is_ready)) = stack.pop() {
        let Call { combiner, is_large, numbers, types } = &recipe.call;
        if is_ready {
            words.extend([*combiner as u64, (*is_large).into(), numbers.len() as u64]);
            words.extend(numbers.iter().map(|&number| number as u64));
            words.push(types.len() as u64);
            words.extend(types.iter().map(|part| indices[&Arc::as_ptr(part)]));
            indices.insert(ptr::from_ref(recipe), words[0]);
            words[0] += 1;
        } else if !indices.contains_key(&ptr::from_ref(recipe)) {
            stack.push((recipe, true));
            stack.extend(types.iter().rev().map(|part| (&**part, false)));
        }
    }
    Ok(FORMAT.write(words)?)
}

fn decode_call(input: &mut Reader, earlier: &[Arc<Recipe>]) -> Result<Arc<Recipe>> {
    let (combiner, form) = (input.signed()?, input.word()?);
    let numbers = input.list(|input, _| input.signed())?;
    let types = input.list(|input, _| input.reference(earlier).cloned())?;
    let recipe = Recipe::new(Call { combiner, is_large: form == 1, numbers, types })?;
    let has_large_form = recipe.basic.is_none() && !recipe.call.numbers.is_empty();
    input.check(form <= has_large_form.into(), "a call is of no known form")?;
    if let Some(wide) =
        recipe.call.of_class(Class::Integer).find(|&it| c_int::try_from(it).is_err())
    {
        return Err(farside_datatype::Error::too_wide::<c_int>(wide).into());
    }
    Ok(recipe)
}

/// Stores `bytes`, unless there is no room at all, which asks for their size.
fn give(bytes: Vec<u8>, buffer: OutArray<u8>, room: i64, size: Out<i64>) -> Result<()> {
    let len = bytes.len() as i64;
    if 0 < room && room < len {
        return Err(error!(
            MPI_ERR_TRUNCATE,
            "{len} bytes do not fit a buffer of {room}. A `capacity` of 0 asks for the size"
        ));
    }
    size.set(len);
    buffer.give(bytes)
}

export!(
    fn MPIX_Type_serialize(
        datatype: &Datatype,
        #[len(capacity)] buffer: OutArray<u8>,
        capacity: i64,
        size: Out<i64>,
    ) -> Result<()> {
        give(encode(&datatype.recipe)?, buffer, capacity, size)
    }

    fn MPIX_Type_deserialize(#[len(_size)] buffer: &[u8], _size: i64, newtype: New) -> Result<()> {
        let recipe = FORMAT.read(buffer, |input| {
            let root = input.list(decode_call)?.pop();
            root.ok_or_else(|| Error::from(input.malformed("it has no calls")))
        })?;
        newtype.give(Datatype::create(recipe, true)?)
    }

    fn MPIX_Group_serialize(
        group: &Group,
        #[len(capacity)] buffer: OutArray<u8>,
        capacity: i64,
        size: Out<i64>,
    ) -> Result<()> {
        give(group.to_bytes()?, buffer, capacity, size)
    }

    fn MPIX_Group_deserialize(
        #[len(_size)] buffer: &[u8],
        _size: i64,
        newgroup: Out<Handle<Group>>,
    ) -> Result<()> {
        group::give(
            newgroup,
            farside_comm::Group::from_bytes(buffer, crate::job::running()?.transport.size())?,
        )
    }
);
