//! The sorts of constant. Each ABI's `mpi_constants.h` has its numbers for them.

use crate::translate::Sort;
use crate::{library, mpich, standard};
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Up to this many predefined handles are compared sooner than one is looked up.
const FEW: usize = 4;

/// MPICH's predefined handles with the standard ABI's, by their low bytes. Of two that share one, the
/// later is kept. A gap has the first pair, which no other handle matches.
const fn by_low_byte(pairs: &[(u32, usize)]) -> [(u32, u32); 256] {
    let (mut table, mut index) = ([(pairs[0].0, pairs[0].1 as u32); 256], 0);
    while index < pairs.len() {
        let (mpich, standard) = pairs[index];
        table[mpich as u8 as usize] = (mpich, standard as u32);
        index += 1;
    }
    table
}

/// Defines sorts of handle. A created handle is the standard ABI's integer for it, which is never
/// one of MPICH's predefined handles of that sort.
macro_rules! handles {
    ($($sort:ident, $fromint:ident { $($name:ident)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = u32;
            type Standard = usize;
            const UNWRITTEN: usize = usize::MAX;

            #[inline(always)]
            fn to_standard(handle: u32) -> usize {
                const PAIRS: &[(u32, usize)] = &[$((mpich::$name, standard::$name)),*];
                #[inline]
                fn search(handle: u32) -> usize {
                    match handle {
                        $(mpich::$name => standard::$name,)*
                        // SAFETY: the call takes any integer.
                        _ => unsafe { library::$fromint(handle as c_int) },
                    }
                }
                match const { &by_low_byte(PAIRS) }[handle as u8 as usize] {
                    (known, standard) if PAIRS.len() > FEW && known == handle => standard as usize,
                    _ => search(handle),
                }
            }

            #[inline]
            fn to_mpich(handle: usize) -> u32 {
                match handle {
                    $(standard::$name => mpich::$name,)*
                    // This is what the library's `MPI_X_toint` gives, without the cost of a call.
                    _ => handle as u32,
                }
            }
        }
    )*};
}

/// Defines sorts of `int` in which some numbers are constants. `$otherwise` translates any other
/// number of the program's that the library would take for a constant.
macro_rules! numbers {
    ($($sort:ident, $otherwise:path { $($name:ident)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = c_int;
            type Standard = c_int;
            const UNWRITTEN: c_int = c_int::MIN;

            #[inline]
            #[allow(unreachable_patterns)] // where both ABIs use the same numbers
            fn to_standard(number: c_int) -> c_int {
                match number {
                    $(mpich::$name => standard::$name,)*
                    $(standard::$name)|* => $otherwise(number),
                    _ => number,
                }
            }

            #[inline]
            fn to_mpich(number: c_int) -> c_int {
                match number {
                    // A rank or a tag is mostly no constant, which this tells with one comparison.
                    0.. if $(standard::$name < 0)&&* => number,
                    $(standard::$name => mpich::$name,)*
                    _ => number,
                }
            }
        }
    )*};
}

/// Defines sorts of `int` whose bits are constants.
macro_rules! flags {
    ($($sort:ident { $($name:ident)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = c_int;
            type Standard = c_int;
            const UNWRITTEN: c_int = c_int::MIN;

            #[inline]
            fn to_standard(bits: c_int) -> c_int {
                let unknown = bits & !($(mpich::$name)|*);
                unknown $(| if bits & mpich::$name != 0 { standard::$name } else { 0 })*
            }

            #[inline]
            fn to_mpich(bits: c_int) -> c_int {
                $((if bits & standard::$name != 0 { mpich::$name } else { 0 }))|*
            }
        }
    )*};
}

/// The number means nothing in MPICH, so it becomes one that the library refuses.
fn refused(_: c_int) -> c_int {
    -9999
}

/// The number is an ordinary value in MPICH.
fn kept(number: c_int) -> c_int {
    number
}

/// In MPICH, too, a file is a pointer.
pub struct File;

impl Sort for File {
    type Mpich = usize;
    type Standard = usize;
    const UNWRITTEN: usize = usize::MAX;

    fn to_standard(file: usize) -> usize {
        if file == 0 { standard::MPI_FILE_NULL } else { file }
    }

    fn to_mpich(file: usize) -> usize {
        if file == standard::MPI_FILE_NULL { 0 } else { file }
    }
}

/// A wait translates many requests, so it is spared a call of the library for each.
pub struct Request;

/// The requests that the program was given last, by their low bits. Every request is noted as it is
/// made, and so replaces any freed one that had the same integer. The program's own synchronization
/// orders that before any use.
static RECENT: [AtomicUsize; 2048] = [const { AtomicUsize::new(0) }; 2048];

impl Sort for Request {
    type Mpich = u32;
    type Standard = usize;
    const UNWRITTEN: usize = usize::MAX;

    #[inline(always)]
    fn to_standard(request: u32) -> usize {
        #[cold]
        fn ask(request: u32) -> usize {
            // SAFETY: the call takes any integer.
            unsafe { library::MPI_Request_fromint(request as c_int) }
        }
        match RECENT[request as usize % RECENT.len()].load(Relaxed) {
            recent if recent as u32 == request => recent,
            _ if request == mpich::MPI_REQUEST_NULL => standard::MPI_REQUEST_NULL,
            _ => ask(request),
        }
    }

    #[inline(always)]
    fn to_mpich(request: usize) -> u32 {
        if request == standard::MPI_REQUEST_NULL {
            return mpich::MPI_REQUEST_NULL;
        }
        RECENT[request % RECENT.len()].store(request, Relaxed);
        request as u32
    }
}

handles! {
    Comm, MPI_Comm_fromint { MPI_COMM_NULL MPI_COMM_WORLD MPI_COMM_SELF }
    Datatype, MPI_Type_fromint {
        MPI_DATATYPE_NULL MPI_BYTE MPI_PACKED MPI_WCHAR MPI_SIGNED_CHAR MPI_INT MPI_LONG
        MPI_LONG_LONG MPI_UNSIGNED MPI_UNSIGNED_LONG MPI_UNSIGNED_LONG_LONG MPI_INT8_T MPI_INT16_T
        MPI_INT32_T MPI_INT64_T MPI_UINT8_T MPI_UINT16_T MPI_UINT32_T MPI_UINT64_T MPI_AINT
        MPI_COUNT MPI_OFFSET MPI_FLOAT MPI_DOUBLE MPI_LONG_DOUBLE MPI_C_BOOL MPI_C_FLOAT_COMPLEX
        MPI_C_DOUBLE_COMPLEX MPI_C_LONG_DOUBLE_COMPLEX MPI_CXX_BOOL MPI_CXX_FLOAT_COMPLEX
        MPI_CXX_DOUBLE_COMPLEX MPI_CXX_LONG_DOUBLE_COMPLEX MPI_CHARACTER MPI_DOUBLE_PRECISION
        MPI_DOUBLE_COMPLEX MPI_INTEGER MPI_INTEGER1 MPI_INTEGER2 MPI_INTEGER4 MPI_INTEGER8
        MPI_INTEGER16 MPI_REAL MPI_REAL2 MPI_REAL4 MPI_REAL8 MPI_REAL16 MPI_COMPLEX MPI_COMPLEX4
        MPI_COMPLEX8 MPI_COMPLEX16 MPI_COMPLEX32 MPI_LOGICAL MPI_LOGICAL1 MPI_LOGICAL2 MPI_LOGICAL4
        MPI_LOGICAL8 MPI_LOGICAL16 MPI_SHORT_INT MPI_2INT MPI_LONG_INT MPI_FLOAT_INT MPI_DOUBLE_INT
        MPI_LONG_DOUBLE_INT MPI_2INTEGER MPI_2REAL MPI_2DOUBLE_PRECISION MPIX_C_FLOAT16
        MPIX_BFLOAT16 MPI_CHAR MPI_UNSIGNED_CHAR MPI_SHORT MPI_UNSIGNED_SHORT
    }
    Errhandler, MPI_Errhandler_fromint {
        MPI_ERRHANDLER_NULL MPI_ERRORS_ARE_FATAL MPI_ERRORS_ABORT MPI_ERRORS_RETURN
    }
    Group, MPI_Group_fromint { MPI_GROUP_NULL MPI_GROUP_EMPTY }
    Info, MPI_Info_fromint { MPI_INFO_NULL MPI_INFO_ENV }
    Message, MPI_Message_fromint { MPI_MESSAGE_NULL MPI_MESSAGE_NO_PROC }
    Op, MPI_Op_fromint {
        MPI_OP_NULL MPI_SUM MPI_PROD MPI_MIN MPI_MAX MPI_MINLOC MPI_MAXLOC MPI_BAND MPI_BOR MPI_BXOR
        MPI_LAND MPI_LOR MPI_LXOR MPI_REPLACE MPI_NO_OP
    }
    Session, MPI_Session_fromint { MPI_SESSION_NULL }
    Win, MPI_Win_fromint { MPI_WIN_NULL }
}

numbers! {
    Combiner, refused {
        MPI_COMBINER_NAMED MPI_COMBINER_DUP MPI_COMBINER_CONTIGUOUS MPI_COMBINER_VECTOR
        MPI_COMBINER_HVECTOR MPI_COMBINER_INDEXED MPI_COMBINER_HINDEXED MPI_COMBINER_INDEXED_BLOCK
        MPI_COMBINER_HINDEXED_BLOCK MPI_COMBINER_STRUCT MPI_COMBINER_SUBARRAY MPI_COMBINER_DARRAY
        MPI_COMBINER_F90_REAL MPI_COMBINER_F90_COMPLEX MPI_COMBINER_F90_INTEGER MPI_COMBINER_RESIZED
        MPI_COMBINER_VALUE_INDEX
    }
    Comparison, refused { MPI_IDENT MPI_CONGRUENT MPI_SIMILAR MPI_UNEQUAL }
    Darg, kept { MPI_DISTRIBUTE_DFLT_DARG }
    Distrib, refused { MPI_DISTRIBUTE_NONE MPI_DISTRIBUTE_BLOCK MPI_DISTRIBUTE_CYCLIC }
    ErrorClass, refused {
        MPI_SUCCESS MPI_ERR_BUFFER MPI_ERR_COUNT MPI_ERR_TYPE MPI_ERR_TAG MPI_ERR_COMM MPI_ERR_RANK
        MPI_ERR_REQUEST MPI_ERR_ROOT MPI_ERR_GROUP MPI_ERR_OP MPI_ERR_TOPOLOGY MPI_ERR_DIMS
        MPI_ERR_ARG MPI_ERR_UNKNOWN MPI_ERR_TRUNCATE MPI_ERR_OTHER MPI_ERR_INTERN MPI_ERR_PENDING
        MPI_ERR_IN_STATUS MPI_ERR_ACCESS MPI_ERR_AMODE MPI_ERR_ASSERT MPI_ERR_BAD_FILE MPI_ERR_BASE
        MPI_ERR_CONVERSION MPI_ERR_DISP MPI_ERR_DUP_DATAREP MPI_ERR_FILE_EXISTS MPI_ERR_FILE_IN_USE
        MPI_ERR_FILE MPI_ERR_INFO_KEY MPI_ERR_INFO_NOKEY MPI_ERR_INFO_VALUE MPI_ERR_INFO MPI_ERR_IO
        MPI_ERR_KEYVAL MPI_ERR_LOCKTYPE MPI_ERR_NAME MPI_ERR_NO_MEM MPI_ERR_NOT_SAME
        MPI_ERR_NO_SPACE MPI_ERR_NO_SUCH_FILE MPI_ERR_PORT MPI_ERR_QUOTA MPI_ERR_READ_ONLY
        MPI_ERR_RMA_ATTACH MPI_ERR_RMA_CONFLICT MPI_ERR_RMA_RANGE MPI_ERR_RMA_SHARED
        MPI_ERR_RMA_SYNC MPI_ERR_SERVICE MPI_ERR_SIZE MPI_ERR_SPAWN MPI_ERR_UNSUPPORTED_DATAREP
        MPI_ERR_UNSUPPORTED_OPERATION MPI_ERR_WIN MPI_ERR_RMA_FLAVOR MPI_ERR_PROC_ABORTED
        MPI_ERR_VALUE_TOO_LARGE MPI_ERR_SESSION MPI_ERR_ERRHANDLER MPI_ERR_ABI
        MPI_T_ERR_NOT_SUPPORTED
    }
    Flavor, refused {
        MPI_WIN_FLAVOR_CREATE MPI_WIN_FLAVOR_ALLOCATE MPI_WIN_FLAVOR_DYNAMIC MPI_WIN_FLAVOR_SHARED
    }
    Keyval, refused {
        MPI_KEYVAL_INVALID MPI_TAG_UB MPI_IO MPI_HOST MPI_WTIME_IS_GLOBAL MPI_APPNUM
        MPI_LASTUSEDCODE MPI_UNIVERSE_SIZE MPI_WIN_BASE MPI_WIN_DISP_UNIT MPI_WIN_SIZE
        MPI_WIN_CREATE_FLAVOR MPI_WIN_MODEL
    }
    LockType, refused { MPI_LOCK_EXCLUSIVE MPI_LOCK_SHARED }
    Model, refused { MPI_WIN_UNIFIED MPI_WIN_SEPARATE }
    Order, refused { MPI_ORDER_C MPI_ORDER_FORTRAN }
    Rank, refused { MPI_ANY_SOURCE MPI_PROC_NULL MPI_ROOT }
    SplitType, refused {
        MPI_COMM_TYPE_SHARED MPI_COMM_TYPE_HW_UNGUIDED MPI_COMM_TYPE_HW_GUIDED
        MPI_COMM_TYPE_RESOURCE_GUIDED
    }
    Tag, refused { MPI_ANY_TAG }
    ThreadLevel, refused {
        MPI_THREAD_SINGLE MPI_THREAD_FUNNELED MPI_THREAD_SERIALIZED MPI_THREAD_MULTIPLE
    }
    Topology, refused { MPI_CART MPI_GRAPH MPI_DIST_GRAPH }
    Typeclass, refused { MPI_TYPECLASS_INTEGER MPI_TYPECLASS_REAL MPI_TYPECLASS_COMPLEX }
    Whence, refused { MPI_SEEK_SET MPI_SEEK_CUR MPI_SEEK_END }
}

flags! {
    Amode {
        MPI_MODE_APPEND MPI_MODE_CREATE MPI_MODE_DELETE_ON_CLOSE MPI_MODE_EXCL MPI_MODE_RDONLY
        MPI_MODE_RDWR MPI_MODE_SEQUENTIAL MPI_MODE_UNIQUE_OPEN MPI_MODE_WRONLY
    }
    Assert {
        MPI_MODE_NOCHECK MPI_MODE_NOPRECEDE MPI_MODE_NOPUT MPI_MODE_NOSTORE MPI_MODE_NOSUCCEED
    }
}
