//! The manual is true: its examples print what it shows, and its links lead somewhere.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod examples;
mod links;
mod page;
mod transcript;
