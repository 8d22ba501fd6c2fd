//! The two sides of a windowless operation.

use farside_datatype::{Element, Error, Layout};
use farside_transport::Data;

/// `blocks` blocks of `block` instances, with a stride in bytes at the origin and at the target. Gives
/// the origin's bytes and the target's layout.
pub fn strided(
    (base, strides): (*mut u8, [isize; 2]),
    (block, blocks): (usize, usize),
    layout: &Layout,
) -> Result<(Data, Layout), Error> {
    let [own, theirs] = strides.map(|stride| Layout::strided(blocks, block, stride, layout));
    Ok((Data::typed(base, 1, &own?).expect("a layout's size fits"), theirs?))
}

/// The types of number in two layouts, if they differ. Bytes stand for any type.
#[inline(always)]
pub fn clash(own: &Layout, theirs: &Layout) -> Option<[Element; 2]> {
    let [own, theirs] = [own, theirs].map(|it| it.element().filter(|it| it.size() > 1));
    Some([own?, theirs?]).filter(|[own, theirs]| own != theirs)
}
