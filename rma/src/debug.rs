//! `Debug` for handles. It never shows elements, which a peer may be writing, and never waits.

use crate::{DistributedArray, Dynamic, Locked, Pending, Region, Remote, Separate, Window};
use bytemuck::Pod;

/// Implements `Debug` as the type's name, and what some of its methods give.
#[macro_export]
#[doc(hidden)]
macro_rules! debug_by {
    ($(impl [$($generics:tt)*] $name:ident $(<$($parameter:tt),*>)?: $($method:ident)*;)+) => {$(
        impl<$($generics)*> std::fmt::Debug for $name $(<$($parameter),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    $(.field(stringify!($method), &self.$method()))*
                    .finish_non_exhaustive()
            }
        }
    )+};
}

debug_by! {
    impl [T: Pod] DistributedArray<T>: len local_range;
    impl [S] Dynamic<S>: ;
    impl [] Locked<'_>: ;
    impl [B] Pending<B>: ;
    impl [T: Pod, S] Region<T, S>: len;
    impl [T: Pod] Remote<T>: owner len;
    impl [T: Pod, S] Separate<T, S>: len;
    impl [T: Pod, S] Window<T, S>: model;
}
