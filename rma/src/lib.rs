//! Typed one-sided access to exposed memory.
