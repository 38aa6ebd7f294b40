//! YAML 1.1, as Ansible reads and writes it.

pub mod export;
mod fault;
mod read;
mod scalar;
mod write;

pub use read::{Parsed, parse, parse_all, parse_noting_duplicates};
pub use write::{Flow, Style, write};

#[cfg(test)]
mod tests;
