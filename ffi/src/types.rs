//! Which datatypes a one-sided operation accepts.

use farside_datatype::{Element, Layout};
use farside_transport::{Accumulate, Action};
use std::fmt::Arguments;

/// The rule that an operation's types break. Each library has its own error code for it.
#[derive(Clone, Copy)]
pub enum Fault {
    /// The two sides hold different types of value.
    Clash,
    /// A type has the wrong shape for the operation.
    Shape,
    /// The values lack that arithmetic.
    Op,
}

/// A datatype of one of the C libraries.
pub trait Type {
    /// That library's error.
    type Error: From<farside_transport::Error> + From<farside_datatype::Error>;

    /// Where its values lie.
    fn layout(&self) -> &Layout;

    /// Whether its values are numbers. Characters, for one, can only be replaced or fetched.
    fn is_arithmetic(&self) -> bool;

    /// The error for a broken rule.
    fn refuse(fault: Fault, message: Arguments<'_>) -> Self::Error;
}

/// Fails if a buffer holds another type of number than its target. Bytes stand for any type.
#[inline(always)]
pub fn check_copy<T: Type>(buffer: &T, target: &T) -> Result<(), T::Error> {
    if std::ptr::eq(buffer, target) {
        return Ok(());
    }
    match [buffer, target].map(|it| it.layout().element().filter(|it| it.size() > 1)) {
        [Some(own), Some(theirs)] if own != theirs => Err(clash::<T>(own, theirs)),
        _ => Ok(()),
    }
}

/// Fails unless a buffer has its target's values. In an atomic, bytes stand for no other type.
#[inline(always)]
pub fn check_atomic<T: Type>(buffer: &T, target: &T) -> Result<(), T::Error> {
    match (element(buffer)?, element(target)?) {
        (own, theirs) if own == theirs => Ok(()),
        (own, theirs) => Err(clash::<T>(own, theirs)),
    }
}

/// `action` on the values of `target`.
#[inline(always)]
pub fn accumulate<T: Type>(target: &T, action: Action) -> Result<Accumulate, T::Error> {
    let element = element(target)?;
    if matches!(action, Action::Combine(_)) && !target.is_arithmetic() {
        let message = format_args!("values of this datatype can only be replaced or fetched");
        return Err(T::refuse(Fault::Op, message));
    }
    Accumulate::new(element, action).map_err(|cause| T::refuse(Fault::Op, format_args!("{cause}")))
}

/// The one predefined type that an atomic's datatype is made of.
#[inline(always)]
pub fn element<T: Type>(datatype: &T) -> Result<Element, T::Error> {
    let message = format_args!("a datatype mixes predefined types, but an atomic needs just one");
    datatype.layout().element().ok_or_else(|| T::refuse(Fault::Shape, message))
}

#[cold]
fn clash<T: Type>(own: Element, theirs: Element) -> T::Error {
    T::refuse(
        Fault::Clash,
        format_args!("the buffer holds {own} and the target {theirs}. Use one type"),
    )
}
