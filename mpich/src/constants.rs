//! MPICH's numbers for MPI's constants, as of its version 5.0.

use crate::translate::Sort;
use crate::{library, standard};
use std::ffi::c_int;

/// Defines sorts of handle. A created handle is the standard ABI's integer for it, which is never
/// one of MPICH's predefined handles of that sort.
macro_rules! handles {
    ($($sort:ident, $fromint:ident { $($name:ident = $value:literal,)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = u32;
            type Standard = usize;
            const UNWRITTEN: usize = usize::MAX;

            #[inline]
            fn to_standard(handle: u32) -> usize {
                match handle {
                    $($value => standard::$name,)*
                    // SAFETY: the call takes any integer.
                    _ => unsafe { library::$fromint(handle as c_int) },
                }
            }

            #[inline]
            fn to_mpich(handle: usize) -> u32 {
                match handle {
                    $(standard::$name => $value,)*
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
    ($($sort:ident, $otherwise:path { $($name:ident = $value:literal,)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = c_int;
            type Standard = c_int;
            const UNWRITTEN: c_int = c_int::MIN;

            #[inline]
            #[allow(unreachable_patterns)] // where both ABIs use the same numbers
            fn to_standard(number: c_int) -> c_int {
                match number {
                    $($value => standard::$name,)*
                    $(standard::$name)|* => $otherwise(number),
                    _ => number,
                }
            }

            #[inline]
            fn to_mpich(number: c_int) -> c_int {
                match number {
                    $(standard::$name => $value,)*
                    _ => number,
                }
            }
        }
    )*};
}

/// Defines sorts of `int` whose bits are constants.
macro_rules! flags {
    ($($sort:ident { $($name:ident = $value:literal,)* })*) => {$(
        pub struct $sort;

        impl Sort for $sort {
            type Mpich = c_int;
            type Standard = c_int;
            const UNWRITTEN: c_int = c_int::MIN;

            #[inline]
            fn to_standard(bits: c_int) -> c_int {
                let unknown = bits & !($($value)|*);
                unknown $(| if bits & $value != 0 { standard::$name } else { 0 })*
            }

            #[inline]
            fn to_mpich(bits: c_int) -> c_int {
                $((if bits & standard::$name != 0 { $value } else { 0 }))|*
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

handles! {
    Comm, MPI_Comm_fromint {
        MPI_COMM_NULL = 0x0400_0000, MPI_COMM_WORLD = 0x4400_0000, MPI_COMM_SELF = 0x4400_0001,
    }
    Datatype, MPI_Type_fromint {
        MPI_DATATYPE_NULL = 0x0c00_0000, MPI_BYTE = 0x4c00_010d, MPI_PACKED = 0x4c00_010f,
        MPI_CHAR = 0x4c00_0101, MPI_WCHAR = 0x4c00_040e, MPI_SIGNED_CHAR = 0x4c00_0118,
        MPI_SHORT = 0x4c00_0203, MPI_INT = 0x4c00_0405, MPI_LONG = 0x4c00_0807,
        MPI_LONG_LONG = 0x4c00_0809, MPI_UNSIGNED_CHAR = 0x4c00_0102,
        MPI_UNSIGNED_SHORT = 0x4c00_0204, MPI_UNSIGNED = 0x4c00_0406,
        MPI_UNSIGNED_LONG = 0x4c00_0808, MPI_UNSIGNED_LONG_LONG = 0x4c00_0819,
        MPI_INT8_T = 0x4c00_0137, MPI_INT16_T = 0x4c00_0238, MPI_INT32_T = 0x4c00_0439,
        MPI_INT64_T = 0x4c00_083a, MPI_UINT8_T = 0x4c00_013b, MPI_UINT16_T = 0x4c00_023c,
        MPI_UINT32_T = 0x4c00_043d, MPI_UINT64_T = 0x4c00_083e, MPI_AINT = 0x4c00_0843,
        MPI_COUNT = 0x4c00_0845, MPI_OFFSET = 0x4c00_0844, MPI_FLOAT = 0x4c00_040a,
        MPI_DOUBLE = 0x4c00_080b, MPI_LONG_DOUBLE = 0x4c00_100c, MPI_C_BOOL = 0x4c00_013f,
        MPI_C_FLOAT_COMPLEX = 0x4c00_0840, MPI_C_DOUBLE_COMPLEX = 0x4c00_1041,
        MPI_C_LONG_DOUBLE_COMPLEX = 0x4c00_2042, MPI_CXX_BOOL = 0x4c00_0133,
        MPI_CXX_FLOAT_COMPLEX = 0x4c00_0834, MPI_CXX_DOUBLE_COMPLEX = 0x4c00_1035,
        MPI_CXX_LONG_DOUBLE_COMPLEX = 0x4c00_2036, MPI_CHARACTER = 0x4c00_011a,
        MPI_DOUBLE_PRECISION = 0x4c00_081f, MPI_DOUBLE_COMPLEX = 0x4c00_1022,
        MPI_INTEGER = 0x4c00_041b, MPI_INTEGER1 = 0x4c00_012d, MPI_INTEGER2 = 0x4c00_022f,
        MPI_INTEGER4 = 0x4c00_0430, MPI_INTEGER8 = 0x4c00_0831, MPI_INTEGER16 = 0x4c00_1032,
        MPI_REAL = 0x4c00_041c, MPI_REAL2 = 0x4c00_0226, MPI_REAL4 = 0x4c00_0427,
        MPI_REAL8 = 0x4c00_0829, MPI_REAL16 = 0x4c00_102b, MPI_COMPLEX = 0x4c00_081e,
        MPI_COMPLEX4 = 0x4c00_042e, MPI_COMPLEX8 = 0x4c00_0828, MPI_COMPLEX16 = 0x4c00_102a,
        MPI_COMPLEX32 = 0x4c00_202c, MPI_LOGICAL = 0x4c00_041d, MPI_LOGICAL1 = 0x4c00_0147,
        MPI_LOGICAL2 = 0x4c00_0248, MPI_LOGICAL4 = 0x4c00_0449, MPI_LOGICAL8 = 0x4c00_084a,
        MPI_LOGICAL16 = 0x4c00_104b, MPI_SHORT_INT = 0x8c00_0003, MPI_2INT = 0x4c00_0816,
        MPI_LONG_INT = 0x8c00_0002, MPI_FLOAT_INT = 0x8c00_0000, MPI_DOUBLE_INT = 0x8c00_0001,
        MPI_LONG_DOUBLE_INT = 0x8c00_0004, MPI_2INTEGER = 0x4c00_0820, MPI_2REAL = 0x4c00_0821,
        MPI_2DOUBLE_PRECISION = 0x4c00_1023, MPIX_C_FLOAT16 = 0x4c00_0246,
        MPIX_BFLOAT16 = 0x4c00_024c,
    }
    Errhandler, MPI_Errhandler_fromint {
        MPI_ERRHANDLER_NULL = 0x1400_0000, MPI_ERRORS_ARE_FATAL = 0x5400_0000,
        MPI_ERRORS_ABORT = 0x5400_0003, MPI_ERRORS_RETURN = 0x5400_0001,
    }
    Group, MPI_Group_fromint {
        MPI_GROUP_NULL = 0x0800_0000, MPI_GROUP_EMPTY = 0x4800_0000,
    }
    Info, MPI_Info_fromint {
        MPI_INFO_NULL = 0x1c00_0000, MPI_INFO_ENV = 0x5c00_0001,
    }
    Message, MPI_Message_fromint {
        MPI_MESSAGE_NULL = 0x2c00_0000, MPI_MESSAGE_NO_PROC = 0x6c00_0000,
    }
    Op, MPI_Op_fromint {
        MPI_OP_NULL = 0x1800_0000, MPI_SUM = 0x5800_0003, MPI_PROD = 0x5800_0004,
        MPI_MIN = 0x5800_0002, MPI_MAX = 0x5800_0001, MPI_MINLOC = 0x5800_000b,
        MPI_MAXLOC = 0x5800_000c, MPI_BAND = 0x5800_0006, MPI_BOR = 0x5800_0008,
        MPI_BXOR = 0x5800_000a, MPI_LAND = 0x5800_0005, MPI_LOR = 0x5800_0007,
        MPI_LXOR = 0x5800_0009, MPI_REPLACE = 0x5800_000d, MPI_NO_OP = 0x5800_000e,
    }
    Request, MPI_Request_fromint {
        MPI_REQUEST_NULL = 0x2c00_0000,
    }
    Session, MPI_Session_fromint {
        MPI_SESSION_NULL = 0x3800_0000,
    }
    Win, MPI_Win_fromint {
        MPI_WIN_NULL = 0x2000_0000,
    }
}

numbers! {
    Combiner, refused {
        MPI_COMBINER_NAMED = 1, MPI_COMBINER_DUP = 2, MPI_COMBINER_CONTIGUOUS = 3,
        MPI_COMBINER_VECTOR = 4, MPI_COMBINER_HVECTOR = 6, MPI_COMBINER_INDEXED = 7,
        MPI_COMBINER_HINDEXED = 9, MPI_COMBINER_INDEXED_BLOCK = 10,
        MPI_COMBINER_HINDEXED_BLOCK = 19, MPI_COMBINER_STRUCT = 12, MPI_COMBINER_SUBARRAY = 13,
        MPI_COMBINER_DARRAY = 14, MPI_COMBINER_F90_REAL = 15, MPI_COMBINER_F90_COMPLEX = 16,
        MPI_COMBINER_F90_INTEGER = 17, MPI_COMBINER_RESIZED = 18, MPI_COMBINER_VALUE_INDEX = 20,
    }
    Comparison, refused {
        MPI_IDENT = 0, MPI_CONGRUENT = 1, MPI_SIMILAR = 2, MPI_UNEQUAL = 3,
    }
    Darg, kept {
        MPI_DISTRIBUTE_DFLT_DARG = -49767,
    }
    Distrib, refused {
        MPI_DISTRIBUTE_NONE = 123, MPI_DISTRIBUTE_BLOCK = 121, MPI_DISTRIBUTE_CYCLIC = 122,
    }
    ErrorClass, refused {
        MPI_SUCCESS = 0, MPI_ERR_BUFFER = 1, MPI_ERR_COUNT = 2, MPI_ERR_TYPE = 3, MPI_ERR_TAG = 4,
        MPI_ERR_COMM = 5, MPI_ERR_RANK = 6, MPI_ERR_REQUEST = 19, MPI_ERR_ROOT = 7,
        MPI_ERR_GROUP = 8, MPI_ERR_OP = 9, MPI_ERR_TOPOLOGY = 10, MPI_ERR_DIMS = 11,
        MPI_ERR_ARG = 12, MPI_ERR_UNKNOWN = 13, MPI_ERR_TRUNCATE = 14, MPI_ERR_OTHER = 15,
        MPI_ERR_INTERN = 16, MPI_ERR_PENDING = 18, MPI_ERR_IN_STATUS = 17, MPI_ERR_ACCESS = 20,
        MPI_ERR_AMODE = 21, MPI_ERR_ASSERT = 53, MPI_ERR_BAD_FILE = 22, MPI_ERR_BASE = 46,
        MPI_ERR_CONVERSION = 23, MPI_ERR_DISP = 52, MPI_ERR_DUP_DATAREP = 24,
        MPI_ERR_FILE_EXISTS = 25, MPI_ERR_FILE_IN_USE = 26, MPI_ERR_FILE = 27,
        MPI_ERR_INFO_KEY = 29, MPI_ERR_INFO_NOKEY = 31, MPI_ERR_INFO_VALUE = 30, MPI_ERR_INFO = 28,
        MPI_ERR_IO = 32, MPI_ERR_KEYVAL = 48, MPI_ERR_LOCKTYPE = 47, MPI_ERR_NAME = 33,
        MPI_ERR_NO_MEM = 34, MPI_ERR_NOT_SAME = 35, MPI_ERR_NO_SPACE = 36,
        MPI_ERR_NO_SUCH_FILE = 37, MPI_ERR_PORT = 38, MPI_ERR_QUOTA = 39, MPI_ERR_READ_ONLY = 40,
        MPI_ERR_RMA_ATTACH = 56, MPI_ERR_RMA_CONFLICT = 49, MPI_ERR_RMA_RANGE = 55,
        MPI_ERR_RMA_SHARED = 57, MPI_ERR_RMA_SYNC = 50, MPI_ERR_SERVICE = 41, MPI_ERR_SIZE = 51,
        MPI_ERR_SPAWN = 42, MPI_ERR_UNSUPPORTED_DATAREP = 43, MPI_ERR_UNSUPPORTED_OPERATION = 44,
        MPI_ERR_WIN = 45, MPI_ERR_RMA_FLAVOR = 58, MPI_ERR_PROC_ABORTED = 76,
        MPI_ERR_VALUE_TOO_LARGE = 77, MPI_ERR_SESSION = 75, MPI_ERR_ERRHANDLER = 80,
        MPI_ERR_ABI = 81, MPI_T_ERR_NOT_SUPPORTED = 78,
    }
    Flavor, refused {
        MPI_WIN_FLAVOR_CREATE = 1, MPI_WIN_FLAVOR_ALLOCATE = 2, MPI_WIN_FLAVOR_DYNAMIC = 3,
        MPI_WIN_FLAVOR_SHARED = 4,
    }
    Keyval, refused {
        MPI_KEYVAL_INVALID = 0x2400_0000, MPI_TAG_UB = 0x6440_0001, MPI_IO = 0x6440_0005,
        MPI_HOST = 0x6440_0003, MPI_WTIME_IS_GLOBAL = 0x6440_0007, MPI_APPNUM = 0x6440_000d,
        MPI_LASTUSEDCODE = 0x6440_000b, MPI_UNIVERSE_SIZE = 0x6440_0009, MPI_WIN_BASE = 0x6600_0001,
        MPI_WIN_DISP_UNIT = 0x6600_0005, MPI_WIN_SIZE = 0x6600_0003,
        MPI_WIN_CREATE_FLAVOR = 0x6600_0007, MPI_WIN_MODEL = 0x6600_0009,
    }
    LockType, refused {
        MPI_LOCK_EXCLUSIVE = 234, MPI_LOCK_SHARED = 235,
    }
    Model, refused {
        MPI_WIN_UNIFIED = 2, MPI_WIN_SEPARATE = 1,
    }
    Order, refused {
        MPI_ORDER_C = 56, MPI_ORDER_FORTRAN = 57,
    }
    Rank, refused {
        MPI_ANY_SOURCE = -2, MPI_PROC_NULL = -1, MPI_ROOT = -3,
    }
    SplitType, refused {
        MPI_COMM_TYPE_SHARED = 1, MPI_COMM_TYPE_HW_UNGUIDED = 3, MPI_COMM_TYPE_HW_GUIDED = 2,
        MPI_COMM_TYPE_RESOURCE_GUIDED = 4,
    }
    Tag, refused {
        MPI_ANY_TAG = -1,
    }
    ThreadLevel, refused {
        MPI_THREAD_SINGLE = 0, MPI_THREAD_FUNNELED = 1, MPI_THREAD_SERIALIZED = 2,
        MPI_THREAD_MULTIPLE = 3,
    }
    Topology, refused {
        MPI_CART = 2, MPI_GRAPH = 1, MPI_DIST_GRAPH = 3,
    }
    Typeclass, refused {
        MPI_TYPECLASS_INTEGER = 2, MPI_TYPECLASS_REAL = 1, MPI_TYPECLASS_COMPLEX = 3,
    }
    Whence, refused {
        MPI_SEEK_SET = 600, MPI_SEEK_CUR = 602, MPI_SEEK_END = 604,
    }
}

flags! {
    Amode {
        MPI_MODE_APPEND = 128, MPI_MODE_CREATE = 1, MPI_MODE_DELETE_ON_CLOSE = 16,
        MPI_MODE_EXCL = 64, MPI_MODE_RDONLY = 2, MPI_MODE_RDWR = 8, MPI_MODE_SEQUENTIAL = 256,
        MPI_MODE_UNIQUE_OPEN = 32, MPI_MODE_WRONLY = 4,
    }
    Assert {
        MPI_MODE_NOCHECK = 1024, MPI_MODE_NOPRECEDE = 8192, MPI_MODE_NOPUT = 4096,
        MPI_MODE_NOSTORE = 2048, MPI_MODE_NOSUCCEED = 16384,
    }
}
