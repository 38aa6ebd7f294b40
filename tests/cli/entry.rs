//! How the binary finds its command.

use crate::support::Scratch;

#[test]
fn the_version_is_the_packages() {
    let ran = Scratch::new().run(&["--version"]).succeeds();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(ran.stdout, format!("gatewright {version}\n"));
}
