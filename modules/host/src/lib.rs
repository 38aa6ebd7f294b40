//! Modules that act on a host. They decide on the controller and send small shell steps.

mod clock;
mod commands;
mod files;
mod network;
mod presence;
mod selection;
mod step;
mod synchronize;
mod system;
#[cfg(test)]
mod tests;

use gatewright_api::{Entry, Failure};

pub fn modules() -> Vec<Entry> {
    let families = [
        commands::modules,
        files::modules,
        network::modules,
        synchronize::modules,
        system::modules,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}

fn exclusive(one: &str, other: &str) -> Failure {
    Failure::new(format!("parameters are mutually exclusive: {one}|{other}"))
        .remedy("remove one of them")
        .parameter(one)
}
