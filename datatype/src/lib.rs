//! Element types, reduction kernels and layouts.
//!
//! A [`Layout`] describes data that is not contiguous, and packs and unpacks it. A [`Record`] is
//! a Rust type that has a packed form.
//!
//! An [`Element`] and an [`Op`] name a reduction. [`Kernel::new`] looks up the fastest loop that
//! this processor has for the pair, so that each use of it costs only one indirect call.
//!
//! ```
//! use farside_datatype::{Element, Kernel, Op};
//!
//! let sum = Kernel::new(Element::F64, Op::Sum)?;
//! let mut total = [1.0, 2.0];
//! sum.accumulate(&mut total, &[10.0, 20.0])?;
//! assert_eq!(total, [11.0, 22.0]);
//! # Ok::<(), farside_datatype::Error>(())
//! ```

mod element;
mod error;
pub mod external32;
mod kernel;
mod layout;
mod op;
pub mod racing;
mod record;
mod swap;
mod value;
mod wide_float;
pub mod wire;

pub use element::{Element, Scalar};
pub use error::Error;
pub use half::{bf16, f16};
#[doc(hidden)]
pub use kernel::add_floats;
pub use kernel::{Isa, Kernel};
#[doc(hidden)]
pub use layout::copy_strided;
pub use layout::{Blocks, Deal, Layout, Order};
pub use num_complex::Complex;
pub use op::Op;
pub use record::{Record, fields};
pub use value::{Bool, F32F32, F32I32, F64F64, F64I32, F80I32, F128I32, I16I32, I32I32, I64I32};
pub use wide_float::{F80, F128};
