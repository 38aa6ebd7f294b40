//! The modules' plans as tables, against a host that only gives prepared replies.

mod fake_host;
mod plans;
