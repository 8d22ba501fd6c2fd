//! Communicators and process topologies.
