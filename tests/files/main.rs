//! Settings, inventories and vaults, through the binary and beside the real Ansible.
#![cfg(test)]

#[path = "../support/mod.rs"]
pub mod support;

mod architecture;
mod inventory;
mod masking;
mod packaging;
mod settings;
mod vault;

use support::{Ran, Scratch};

/// Runs one of the real Ansible's commands, such as `ansible-vault view FILE`.
fn ansible(scratch: &Scratch, line: &str) -> Ran {
    let mut words = line.split(' ');
    let mut command = scratch.program(support::ansible_folder().join(words.next().unwrap()));
    command.args(words);
    scratch.finish(command, "").succeeds()
}

/// A clean file as people and their editors also save it.
fn as_people_save(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.replace('\n', "  \n").into(),
        text.trim_end().into(),
        text.replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
    ]
}
