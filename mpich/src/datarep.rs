//! A program's own representations of data in files, whose callbacks get a datatype.

use crate::prelude::*;

/// `N` is the type of the count.
type Convert<N> = unsafe extern "C" fn(Pointer, u32, N, Pointer, i64, Pointer) -> c_int;
type Extent = unsafe extern "C" fn(u32, *mut i64, Pointer) -> c_int;

/// The library's state for a representation. It is never freed, since none can be unregistered.
struct Callbacks<N> {
    /// For reading, and for writing.
    conversions: [Option<Convert<N>>; 2],
    extent: Option<Extent>,
    state: Pointer,
}

unsafe extern "C" fn convert<N, const WAY: usize>(
    memory: Pointer,
    datatype: usize,
    count: N,
    file: Pointer,
    position: i64,
    callbacks: &Callbacks<N>,
) -> c_int {
    let datatype = Datatype::to_mpich(datatype);
    // SAFETY: the program gave the function for this purpose, and the library gives the buffers.
    let call =
        |it: Convert<N>| unsafe { it(memory, datatype, count, file, position, callbacks.state) };
    Error::to_standard(callbacks.conversions[WAY].map_or(standard::MPI_SUCCESS, call))
}

unsafe extern "C" fn extent<N>(
    datatype: usize,
    result: *mut i64,
    callbacks: &Callbacks<N>,
) -> c_int {
    // SAFETY: the program gave the function for this purpose, and the library gives the place.
    let call = |it: Extent| unsafe { it(Datatype::to_mpich(datatype), result, callbacks.state) };
    Error::to_standard(callbacks.extent.map_or(standard::MPI_SUCCESS, call))
}

/// # Safety
/// `name` and `callbacks` must be as the standard asks for `call`.
unsafe fn register<N>(
    call: unsafe fn(Pointer, Pointer, Pointer, Pointer, Pointer) -> c_int,
    name: Pointer,
    callbacks: Callbacks<N>,
) -> c_int {
    // A function that is null stays null: the library then converts nothing, or refuses it.
    let if_given = |is_given, ours: Pointer| if is_given { ours } else { std::ptr::null_mut() };
    let read = if_given(callbacks.conversions[0].is_some(), convert::<N, 0> as Pointer);
    let write = if_given(callbacks.conversions[1].is_some(), convert::<N, 1> as Pointer);
    let extent = if_given(callbacks.extent.is_some(), extent::<N> as Pointer);
    // SAFETY: each function has the standard ABI's form, and takes the state that it is given.
    unsafe { call(name, read, write, extent, Box::into_raw(Box::new(callbacks)).cast()) }
}

export!(
    fn MPI_Register_datarep(
        name: Pointer,
        read: Option<Convert<c_int>>,
        write: Option<Convert<c_int>>,
        extent: Option<Extent>,
        state: Pointer,
    ) -> c_int {
        let callbacks = Callbacks { conversions: [read, write], extent, state };
        register(translated::MPI_Register_datarep, name, callbacks)
    }

    fn MPI_Register_datarep_c(
        name: Pointer,
        read: Option<Convert<i64>>,
        write: Option<Convert<i64>>,
        extent: Option<Extent>,
        state: Pointer,
    ) -> c_int {
        let callbacks = Callbacks { conversions: [read, write], extent, state };
        register(translated::MPI_Register_datarep_c, name, callbacks)
    }
);
