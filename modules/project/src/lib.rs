//! What the user keeps on the controller: settings, files and vaults.

pub mod config;
pub mod files;
pub mod vault;
