//! A persistent message whose parts leave one by one, as the sender says that they are ready.
//!
//! Creating the send posts its *shape* under the program's tag, and creating the receive posts a
//! receive for that. So the two ends pair up in the order of their creation, and neither waits.
//! Each of the sender's partitions then travels as a message, in a context that the shape names and
//! with its index as the tag. Runs cannot mix, because messages with one tag keep their order.

mod receive;
mod send;

pub use receive::PartitionedRecv;
pub use send::PartitionedSend;

/// The first message of a partitioned send: a number that identifies the send, its count of
/// partitions, and the bytes in each.
type Shape = [u64; 3];
