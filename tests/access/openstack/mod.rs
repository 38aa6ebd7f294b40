//! Questions about an OpenStack cloud. Live clouds are asked in `fixtures/cases/access`.

mod audit;
mod changes;
mod cloud;
mod proofs;
mod reach;
