//! A sample of the comparison with the real back ends. `make proof` runs many more clouds.

use crate::support::{BINARY, Ran, project_path};

fn prove(words: &[&str]) -> Ran {
    let mut command = std::process::Command::new(project_path("fixtures/proofs/openstack"));
    let output = command.args(words).args(["--bin", BINARY]).output();
    Ran::new(&output.unwrap(), &project_path("."))
}

#[test]
fn real_packets_through_the_iptables_driver_agree() {
    prove(&["iptables", "--clouds", "2"])
        .succeeds()
        .says("250 probes");
}

#[test]
fn ovn_traces_agree() {
    prove(&["ovn"]).succeeds().says("125 probes");
}

#[test]
#[ignore = "the long run: make proof"]
fn many_clouds_agree() {
    for (backend, clouds) in [("iptables", "40"), ("ovn", "8")] {
        let ran = prove(&[backend, "--clouds", clouds]).succeeds();
        print!("{backend}: {}", ran.stdout);
    }
}

#[test]
fn a_planted_fault_is_found() {
    for backend in ["iptables", "ovn"] {
        prove(&[backend, "--fault"]).exits(1).says("differs on");
    }
}
