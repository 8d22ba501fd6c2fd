//! Types, the buffers that they describe, and operations on their values.
//!
//! The handle of a predefined type is the number of its [`Element`], and an operation's constant is
//! the number of its [`Op`].

use crate::argument::{Address, Arg, In, Out};
use crate::handle::Handle;
use farside_datatype::{Element, Layout, Op, Order};
use farside_ffi::types::{self, Fault};
use farside_transport::{Action, Data, Error, Result, error};
use std::ffi::c_int;

pub const REPLACE: c_int = 32;
pub const KEEP: c_int = 33;
const ROW_MAJOR: c_int = 1;
const COLUMN_MAJOR: c_int = 2;

/// What a `farside_type` names.
pub struct Type(pub Layout);

object!(
    Type,
    2,
    "farside_type",
    fn predefined(handle: usize) -> Option<Self> {
        Some(Self(Element::try_from(u8::try_from(handle).ok()?).ok()?.into()))
    }
);

impl types::Type for Type {
    type Error = Error;

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.0
    }

    #[inline(always)]
    fn is_arithmetic(&self) -> bool {
        true
    }

    #[cold]
    fn refuse(fault: Fault, message: std::fmt::Arguments<'_>) -> Error {
        match fault {
            Fault::Clash => error!(Mismatch, "{message}"),
            Fault::Shape | Fault::Op => error!(Argument, "{message}"),
        }
    }
}

impl Arg<Handle<Type>> {
    #[inline(always)]
    pub fn layout(self) -> Result<&'static Layout> {
        Ok(&self.get()?.0)
    }

    /// The one type of its values, which arithmetic needs.
    #[inline(always)]
    pub fn element(self) -> Result<Element> {
        self.layout()?.element().ok_or_else(|| {
            error!(Argument, "`{}` mixes predefined types, but this call needs just one", self.name)
        })
    }
}

impl Arg<Address> {
    /// The bytes of `count` instances of `layout` there.
    #[inline(always)]
    pub fn data(self, count: usize, layout: &Layout) -> Result<Data> {
        let base = self.holding(count.saturating_mul(layout.size()))?;
        Data::typed(base, count, layout).ok_or_else(|| {
            error!(Argument, "{count} values of {} bytes do not fit in any memory", layout.size())
        })
    }
}

impl Arg<c_int> {
    #[inline(always)]
    pub fn action(self) -> Result<Action> {
        match self.raw {
            REPLACE => Ok(Action::Replace),
            KEEP => Ok(Action::Keep),
            op => u8::try_from(op)
                .ok()
                .and_then(|op| Op::try_from(op).ok())
                .map(Into::into)
                .ok_or_else(|| {
                    error!(
                        Argument,
                        "`op` is {op}, not FARSIDE_SUM or another operation of farside.h"
                    )
                }),
        }
    }
}

export!(
    fn farside_type_subarray(
        dimensions: c_int,
        sizes: In<i64>,
        subsizes: In<i64>,
        starts: In<i64>,
        order: c_int,
        inner: Handle<Type>,
        datatype: Out<Handle<Type>>,
    ) {
        let order = match order.raw {
            ROW_MAJOR => Order::C,
            COLUMN_MAJOR => Order::Fortran,
            order => {
                return Err(error!(
                    Argument,
                    "`order` is {order}, not FARSIDE_ROW_MAJOR or FARSIDE_COLUMN_MAJOR"
                ));
            }
        };
        let dimensions = dimensions.natural()?;
        let [sizes, subsizes, starts] = [sizes, subsizes, starts].map(|it| it.naturals(dimensions));
        let layout = Layout::subarray(&sizes?, &subsizes?, &starts?, order, inner.layout()?)?;
        datatype.create(|| Ok(Type(layout)))
    }

    fn farside_type_strided(
        block: i64,
        blocks: i64,
        stride: i64,
        inner: Handle<Type>,
        datatype: Out<Handle<Type>>,
    ) {
        let (block, blocks) = (block.natural()?, blocks.natural()?);
        let layout = Layout::strided(blocks, block, stride.raw as isize, inner.layout()?)?;
        datatype.create(|| Ok(Type(layout)))
    }

    fn farside_type_struct(
        fields: i64,
        counts: In<i64>,
        offsets: In<i64>,
        types: In<Handle<Type>>,
        extent: i64,
        datatype: Out<Handle<Type>>,
    ) {
        let len = fields.natural()?;
        let places = counts.naturals(len)?.into_iter().zip(offsets.naturals(len)?);
        let fields = places.zip(types.slice(len)?).map(|((count, offset), &inner)| {
            Ok((count, offset as isize, types.with(inner).layout()?.clone()))
        });
        let layout = Layout::structure(&fields.collect::<Result<Vec<_>>>()?)?;
        datatype.create(|| Ok(Type(layout.resized(0, extent.natural()? as isize)?)))
    }

    fn farside_type_free(datatype: Out<Handle<Type>>) {
        datatype.free(|_| Ok(()), |_| Ok(()))
    }
);
